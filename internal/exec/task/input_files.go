package task

import (
	"iter"

	"github.com/shuffled/shuffled/internal/data/format"
)

// Files yields each of the split's files that has a record, as its first piece and its blocks. Finding the end of a file's
// blocks means reading into the next file, but until the loop's body ends, a failure is still attributed to the current
// one.
func (in *Input) Files(yield func(format.Piece, iter.Seq[*format.Block]) bool) {
	for block := in.Next(); block != nil; {
		index, first := block.Piece, in.Pieces[block.Piece]
		// A sample has many pieces of one file. A file that is named twice counts as two.
		within := func() bool {
			piece := in.Pieces[block.Piece]
			return block.Piece == index || piece.Path == first.Path && piece.Start > first.Start
		}
		in.file = &first
		in.position.Enter(in.reader.Position())
		in.position.first, in.position.end = in.blockStart, in.records
		blocks := func(yield func(*format.Block) bool) {
			for more := true; more && block != nil && within(); {
				path, offset := in.reader.Position()
				more = yield(block)
				if block = in.Next(); block != nil && !within() {
					in.position.Enter(path, offset)
					in.position.end = in.blockStart
				}
			}
		}
		if !yield(first, blocks) {
			return
		}
	}
}
