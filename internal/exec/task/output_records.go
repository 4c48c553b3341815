package task

import "io"

// RecordWriter writes one part in a binary format, such as Parquet, that holds records back or ends with a footer.
type RecordWriter interface {
	Write(record []byte) error
	// HasRoom reports whether the finished part stays within that size if the record is added.
	HasRoom(record []byte, size int64) (bool, error)
	Close() error
}

// WriteThrough makes WriteLine pass its records to a writer, which open gives for each part. It must come before any record.
// If a task writes no record, it leaves no part, unless it is the step's first.
func (o *Output) WriteThrough(open func(io.Writer) (RecordWriter, error)) {
	o.open, o.parts.byRecord, o.parts.binary = open, false, true
}

func (o *Output) writeRecord(record []byte) (err error) {
	parts := o.parts
	hasRoom := parts.maxRows == 0 || parts.rows-parts.firstRow < parts.maxRows
	if o.records != nil && hasRoom && parts.maxSize > 0 {
		hasRoom, err = o.records.HasRoom(record, parts.maxSize)
	}
	if err == nil && !hasRoom {
		err = o.EndPart()
	}
	if err == nil && o.records == nil {
		err = o.openRecords()
	}
	if err == nil {
		err = o.records.Write(record)
	}
	o.Count(1)
	return err
}

func (o *Output) openRecords() error {
	records, err := o.open(o.Writer)
	if err == nil {
		o.records = records
	}
	return err
}

// closeRecords closes the open part's RecordWriter, if there is one.
func (o *Output) closeRecords() error {
	records := o.records
	if o.records = nil; records == nil {
		return nil
	}
	return records.Close()
}

// FinishRecords closes the last part's RecordWriter, as the task does once the program returns. A part with no records
// needs one too, for its footer.
func (o *Output) FinishRecords() error {
	defer func() { o.open = nil }()
	if o.open != nil && o.parts.rows == 0 && o.parts.wantsEmptyPart() {
		if err := o.openRecords(); err != nil {
			return err
		}
	}
	return o.closeRecords()
}
