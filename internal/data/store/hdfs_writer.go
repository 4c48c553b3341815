package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/shuffled/shuffled/internal/sys/wake"
)

const (
	// exclusionTime is how long a failed data node gets no block. A name node takes about as long to call it dead.
	exclusionTime = 10 * time.Minute
	// pipelineTries is how many pipelines are tried for one block, each without the data nodes that broke the others.
	pipelineTries = 8
)

// hdfsWriter writes a file block by block. A data node that fails at the start of a block is replaced. If one fails within a block,
// the write fails with CauseUnavailable. The task is then retried without that data node, and without using up an attempt.
type hdfsWriter struct {
	ctx       context.Context
	service   *hdfsStore
	client    *hdfs.Client
	path      string
	fileID    uint64
	blockSize int64

	pending  []byte    // less than a packet
	pipeline *pipeline // nil between blocks
	// previous is the last finished block, if there is one. The name node takes the block's length from it.
	previous protoreflect.Value
	err      error
}

func (s *hdfsStore) Create(ctx context.Context, path string) (FileWriter, error) {
	return query(ctx, s, func(client *hdfs.Client) (FileWriter, error) {
		defaults, err := client.ServerDefaults()
		if err != nil {
			return nil, err
		}
		file, err := client.CreateFile(path, cmp.Or(s.replication, defaults.Replication), defaults.BlockSize, 0o666&^s.umask)
		if err != nil {
			return nil, err
		}
		info, err := client.Stat(path)
		if err != nil {
			file.Close()
			return nil, err
		}
		// A new file takes its folder's erasure coding.
		if err := checkPlain(info); err != nil {
			return nil, errors.Join(err, file.Close(), client.Remove(path))
		}
		id := info.Sys().(*hdfs.FileStatus).GetFileId()
		return &hdfsWriter{ctx: ctx, service: s, client: client, path: path, fileID: id, blockSize: defaults.BlockSize}, nil
	})
}

func (s *hdfsStore) Put(ctx context.Context, path string, content []byte) error {
	w, err := s.Create(ctx, path)
	if err != nil {
		return err
	}
	if _, err := w.Write(content); err != nil {
		w.Discard()
		return err
	}
	return w.Finish()
}

func (w *hdfsWriter) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		if w.pipeline == nil {
			w.err = w.translate(w.startBlock())
			continue
		}
		full := int(min(packetBytes, w.blockSize-w.pipeline.sent))
		n := min(len(p)-written, full-len(w.pending))
		w.pending = append(w.pending, p[written:written+n]...)
		if written += n; len(w.pending) == full {
			w.err = w.translate(w.flush(false))
		}
	}
	return written, w.err
}

// flush sends the pending bytes, and ends the block if it is full or the file's last.
func (w *hdfsWriter) flush(last bool) error {
	p := w.pipeline
	if len(w.pending) > 0 {
		if err := p.send(w.pending); err != nil {
			return err
		}
		w.pending = w.pending[:0]
	}
	if !last && p.sent < w.blockSize {
		return nil
	}
	w.pipeline, w.previous = nil, p.block.value()
	return p.finish()
}

// request builds a request about the file, with further fields. clientField is the name of the field for the client's name, which
// differs between requests.
func (w *hdfsWriter) request(name protoreflect.FullName, clientField protoreflect.Name, more messageFields) message {
	more["src"], more["fileId"] = protoreflect.ValueOfString(w.path), protoreflect.ValueOfUint64(w.fileID)
	more[clientField] = protoreflect.ValueOfString(w.client.Name())
	return newMessage(name, more)
}

func (w *hdfsWriter) startBlock() error {
	hostField := protoreflect.Name("ipAddr")
	if w.service.conf["dfs.client.use.datanode.hostname"] == "true" {
		hostField = "hostName"
	}
	for try := 1; ; try++ {
		located, err := w.addBlock()
		if err != nil {
			return err
		}
		w.pipeline, err = openPipeline(w.ctx, w.client, located, hostField)
		broken, ok := errors.AsType[*dataNodeError](err)
		if !ok || try == pipelineTries || w.ctx.Err() != nil {
			return err
		}
		w.service.excluded.add(broken)
		abandon := w.request("AbandonBlockRequestProto", "holder", messageFields{"b": located.get("b")})
		if err := callNameNode(w.client, "abandonBlock", abandon, newMessage("AbandonBlockResponseProto", nil)); err != nil {
			return err
		}
	}
}

// addBlock asks the name node for the next block and its data nodes.
func (w *hdfsWriter) addBlock() (message, error) {
	request := w.request("AddBlockRequestProto", "clientName", messageFields{"previous": w.previous})
	failures := w.service.excluded.current()
	for _, failure := range failures {
		request.add("excludeNodes", failure.node)
	}
	response := newMessage("AddBlockResponseProto", nil)
	err := w.untilReported(func() (bool, error) {
		err := callNameNode(w.client, "addBlock", request, response)
		if remote, ok := errors.AsType[javaException](err); ok && strings.HasSuffix(remote.Exception(), ".NotReplicatedYetException") {
			return false, nil
		}
		return true, err
	})
	// The name node has no exception of its own for having too few data nodes.
	if remote, ok := errors.AsType[javaException](err); ok && strings.Contains(remote.Message(), "are excluded in this operation") {
		// The excluded nodes may be back by the next try, and there are no others.
		w.service.excluded.clear()
		text, _, _ := strings.Cut(remote.Message(), "\n")
		if len(failures) > 0 {
			text = failures[0].Error() + ", and no other takes the block"
		}
		err = unavailable(w.ctx, w.service.String(), errors.New(text))
	}
	return response.child("block"), err
}

// untilReported repeats a call that the name node defers until the data nodes have reported the file's blocks.
func (w *hdfsWriter) untilReported(call func() (done bool, err error)) error {
	deadline := time.Now().Add(stallLimit)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if done, err := call(); done || err != nil {
			return err
		}
		if time.Now().After(deadline) {
			return unavailable(w.ctx, w.service.String(), fmt.Errorf("its data nodes have not reported a block for %v", stallLimit))
		}
		if !wake.Sleep(w.ctx, pause) {
			return w.ctx.Err()
		}
	}
}

func (w *hdfsWriter) Finish() error {
	defer w.Discard()
	if w.err == nil && w.pipeline != nil {
		w.err = w.translate(w.flush(true))
	}
	if w.err != nil {
		return w.err
	}
	request := w.request("CompleteRequestProto", "clientName", messageFields{"last": w.previous})
	return w.translate(w.untilReported(func() (bool, error) {
		response := newMessage("CompleteResponseProto", nil)
		err := callNameNode(w.client, "complete", request, response)
		return response.get("result").Bool(), err
	}))
}

// Discard does not close the file in HDFS. The writer's lease on it ends when the file is removed.
func (w *hdfsWriter) Discard() {
	if w.pipeline != nil {
		w.pipeline.close()
	}
}

// translate checks after a failure whether the file still exists, since HDFS has many different errors for a file that was removed
// while it was written.
func (w *hdfsWriter) translate(err error) error {
	broken, inPipeline := errors.AsType[*dataNodeError](err)
	if !inPipeline {
		if err = w.service.translate(w.ctx, w.client, err); IsExplained(err) {
			return err
		}
	}
	if _, sought := w.service.Stat(w.ctx, w.path); IsMissing(sought) {
		return sought
	}
	if !inPipeline {
		return err
	}
	if w.ctx.Err() == nil {
		w.service.excluded.add(broken)
	}
	return unavailable(w.ctx, w.service.String(), err)
}

// exclusions are the data nodes that have lately failed a write, which the name node is asked not to offer.
type exclusions struct {
	mu     sync.Mutex
	byAddr map[string]exclusion
}

type exclusion struct {
	*dataNodeError
	since time.Time
}

func (e *exclusions) add(failure *dataNodeError) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.byAddr == nil {
		e.byAddr = map[string]exclusion{}
	}
	e.byAddr[dataNodeAddr(failure.node, "ipAddr")] = exclusion{failure, time.Now()}
}

func (e *exclusions) current() []exclusion {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.byAddr, func(_ string, old exclusion) bool { return time.Since(old.since) > exclusionTime })
	return slices.Collect(maps.Values(e.byAddr))
}

func (e *exclusions) clear() {
	e.mu.Lock()
	defer e.mu.Unlock()
	clear(e.byAddr)
}
