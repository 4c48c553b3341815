package store

import (
	"context"
	"fmt"

	"github.com/shuffled/shuffled/internal/spec"
)

// bytesPerFile is about what planning holds for a file besides its path: its entry in the list, and its piece of a split.
const bytesPerFile = 500

// A ListBudget counts files against the memory that a list of them may take.
type ListBudget struct {
	// Room is the most bytes that the list may take, or 0 for no limit. Need is what the files so far take.
	Room, Need int64
	files      int
}

// NewListBudget returns the budget of a context: see [WithListRoom].
func NewListBudget(ctx context.Context) ListBudget {
	room, _ := ctx.Value(listRoomKey{}).(int64)
	return ListBudget{Room: room}
}

// Admit counts a file, and reports whether there is room to keep it.
func (b *ListBudget) Admit(file File) bool { return b.admit(len(file.Path)) }

// admit adds an eighth for memory that the garbage collector has not yet freed.
func (b *ListBudget) admit(pathBytes int) bool {
	b.files, b.Need = b.files+1, b.Need+int64(bytesPerFile+pathBytes)*9/8
	return b.fits()
}

func (b *ListBudget) fits() bool { return b.Room == 0 || b.Need <= b.Room }

// Err returns a *spec.Shortage if a file was not admitted.
func (b *ListBudget) Err() error {
	if b.fits() {
		return nil
	}
	return &spec.Shortage{Need: b.Need, Purpose: fmt.Sprintf("a list of %d files", b.files)}
}

type listRoomKey struct{}

// WithListRoom returns a context in which a folder's entries, or a pattern's matches, are refused with a *spec.Shortage if their
// list would take more than that memory. The files beyond it are only counted, so that the error can say how much is needed.
func WithListRoom(ctx context.Context, room int64) context.Context {
	return context.WithValue(ctx, listRoomKey{}, room)
}

// A listing collects files within the room that a context allows.
type listing struct {
	budget ListBudget
	// dir is the folder that the files' paths are relative to, if any.
	dir   string
	files []File
}

func newListing(ctx context.Context, dir string) *listing {
	return &listing{budget: NewListBudget(ctx), dir: dir}
}

func (l *listing) add(file File) {
	if l.budget.admit(len(l.dir) + len(file.Path)) {
		l.files = append(l.files, file)
	}
}

// result returns the files, unless the search for them has ended with err or they did not fit.
func (l *listing) result(err error) ([]File, error) {
	if err == nil {
		err = l.budget.Err()
	}
	if err != nil {
		return nil, err
	}
	return l.files, nil
}
