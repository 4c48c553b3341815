package task

// These methods are for code that handles records in batches, and so learns of a bad one when the reader has moved on.
// piece is the position of the record's file among the split's pieces.

// RejectIn is Reject for a record of any piece.
func (in *Input) RejectIn(piece int, offset int64, why error) error {
	return in.reader.RejectIn(in.Pieces[piece], offset, why)
}

// LineAt returns the number of a record's line, or 0 if it has none or lies too far into its file to count up to it.
func (in *Input) LineAt(piece int, offset int64) int64 {
	const reach = 2 << 30
	if offset > reach {
		return 0
	}
	return in.reader.LineAt(in.Pieces[piece], offset)
}

// LeaveRecord undoes At: no one record is in hand.
func (in *Input) LeaveRecord() { in.position.record = noRecord }
