package consensus

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// In format 1 the log's file is a bbolt database. It is read once, and replaced by a journal.

// isFormat1 looks for bbolt's magic number, which follows the header of the first page.
func isFormat1(content []byte) bool {
	return len(content) > 16 && bytes.HasPrefix(content[16:], []byte{0xED, 0xDA, 0x0C, 0xED})
}

// readFormat1 reads the database. Format 1 has no checksums, so only damage to the file's structure is found. Such damage
// makes bbolt panic or read beyond its memory map, and both are turned into a DamageError.
func readFormat1(path string, size int) (c contents, err error) {
	const smallestPage = 4096
	if size%smallestPage != 0 {
		return c, damaged(path, "it ends within a page")
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = damaged(path, "its pages are cut off or garbled")
		}
	}()
	db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{ReadOnly: true, Timeout: time.Second}})
	if err == nil {
		defer db.Close()
		c, err = copyFormat1(db)
	}
	if _, isIOError := errors.AsType[*fs.PathError](err); err != nil && !isIOError {
		err = damaged(path, "%v", err)
	}
	return c, err
}

func copyFormat1(db *raftboltdb.BoltStore) (c contents, err error) {
	for _, key := range []string{"CurrentTerm", "LastVoteTerm", "LastVoteCand"} {
		if value, err := db.Get([]byte(key)); err == nil {
			c.apply(change{Values: map[string][]byte{key: value}})
		} else if !errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return c, err
		}
	}
	// The entries are read backwards, to the first gap. Those before it are older than a snapshot that a leader sent.
	last, err := db.LastIndex()
	for index := last; err == nil && index > 0; index-- {
		var log raft.Log
		switch err := db.GetLog(index, &log); {
		case errors.Is(err, raft.ErrLogNotFound) && index < last:
			return c, nil
		case err != nil:
			return c, err
		case log.Index != index || log.Term > c.number("CurrentTerm") || log.Type > raft.LogConfiguration:
			return c, fmt.Errorf("entry %d is garbled", index)
		case log.Type == raft.LogCommand && !json.Valid(log.Data): // In format 1, every command is JSON.
			return c, fmt.Errorf("the command of entry %d is garbled", index)
		case log.Type == raft.LogConfiguration:
			raft.DecodeConfiguration(log.Data) // if it is corrupt, panic here, where readFormat1 recovers
		}
		c.apply(change{Entries: []entry{entryOf(&log)}})
	}
	return c, err
}
