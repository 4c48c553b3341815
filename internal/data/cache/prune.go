package cache

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/data/store"
)

// NameLength is the number of hexadecimal digits in an entry's name.
const NameLength = 40

// Entry is a file in the cache. Its Modified time is that of its last use.
type Entry struct {
	store.File
	Kind string
	// Unfinished marks a file that a task is writing, or was writing when it was killed.
	Unfinished bool
}

// Name is the name that the entry is read by.
func (e Entry) Name() string { return e.Kind + "/" + store.Base(e.Path) }

// List returns the entries of the given kinds, or of all if none is given, with the most recently used first. It passes over files
// that the cache did not name, so that a wrong folder loses nothing to Prune.
func (f *Folder) List(ctx context.Context, kinds ...string) ([]Entry, error) {
	if len(kinds) == 0 {
		kinds = []string{Maps, Reducers, Steps, Plans}
	}
	var entries []Entry
	for _, kind := range kinds {
		files, err := f.Stores.List(ctx, store.Join(f.Dir, kind))
		if store.IgnoreMissing(err) != nil {
			return nil, err
		}
		for _, file := range files {
			name := store.Base(file.Path)
			unfinished := strings.HasPrefix(name, store.UnfinishedPrefix)
			if !file.Dir && (unfinished || len(name) == NameLength && strings.Trim(name, "0123456789abcdef") == "") {
				entries = append(entries, Entry{file, kind, unfinished})
			}
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.Modified.Compare(a.Modified) })
	return entries, nil
}

// LabelOf reads which job wrote an entry.
func (f *Folder) LabelOf(ctx context.Context, entry Entry) (label Label, err error) {
	const expect = 4 << 10
	err = f.readFrames(ctx, entry.Name(), entry.File, expect, func(frame Frame) error {
		if err := json.Unmarshal(frame.Payload, &label); err != nil {
			return err
		}
		return io.EOF
	})
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return label, err
}

// abandonedAfter is how long an unfinished file must have gone unwritten before its task is taken for dead.
const abandonedAfter = 24 * time.Hour

// Prune removes the entries that were last used before the given time, and then the least recently used ones until the rest take
// at most maxSize bytes. A job that loses an entry this way only does that work again.
func (f *Folder) Prune(ctx context.Context, before time.Time, maxSize int64) (removed, kept []Entry, err error) {
	entries, err := f.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	// The small entries that describe steps are kept first, since the large ones are of little use without them.
	isLarge := func(e Entry) bool { return e.Kind == Maps || e.Kind == Reducers }
	small := slices.DeleteFunc(slices.Clone(entries), isLarge)
	large := slices.DeleteFunc(entries, func(e Entry) bool { return !isLarge(e) })
	var size int64
	for _, entry := range slices.Concat(small, large) {
		remove := entry.Modified.Before(before)
		if entry.Unfinished {
			remove = time.Since(entry.Modified) > abandonedAfter
		} else if !remove {
			size += entry.Size
			remove = size > maxSize
		}
		if remove {
			removed = append(removed, entry)
		} else {
			kept = append(kept, entry)
		}
	}
	return removed, kept, store.ForEach(removed, func(entry Entry) error { return store.IgnoreMissing(f.Stores.Remove(ctx, entry.Path)) })
}
