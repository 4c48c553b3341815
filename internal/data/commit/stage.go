package commit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io/fs"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/shuffle/crc32c"
)

// Part is a file that an attempt is writing. Writes go straight to the store, so they should be large.
type Part struct {
	output *Output
	writer partWriter
	file   File
	// digest computes File.Digest, if that is wanted, and number is the part's for the output's Recorder.
	digest hash.Hash
	number uint32
}

// A Recorder is told of the calls by which a task writes its parts, so that they can be repeated. Stage returns a number for the part.
type Recorder interface {
	Stage(name string, aside bool) uint32
	Write(part uint32, data []byte)
	EndHeader(part uint32)
	Finish(part uint32, rows int64)
}

// Stage starts a part of a step. It will be published under name, which may have sub-folders, as in year=2024/part-r-00000.
// Any number of attempts may stage the same name. If the job has no staging folder, Stage fails with CauseUnseen.
func (o *Output) Stage(ctx context.Context, step int, name string) (*Part, error) {
	if !validPartName(name) {
		return nil, spec.Failf(spec.CauseData, "%q cannot be the name of a part: it must be a file name, below folders whose names do not start with _ or .", name)
	}
	cm, err := o.forStep(step).committer()
	if err != nil {
		return nil, err
	}
	file := File{Name: name, ID: store.NewID(), Aside: o.main != ""}
	writer, err := cm.stage(ctx, o.job.ID, within(o.StepDir(step)), file)
	if err != nil {
		return nil, o.stageFailure(err)
	}
	part := &Part{output: o, writer: writer, file: file}
	if o.job.Cache != nil && !o.isLast(step) {
		part.digest = sha256.New()
	}
	if o.Recorder != nil {
		part.number = o.Recorder.Stage(name, file.Aside)
	}
	return part, nil
}

func (p *Part) Write(data []byte) (int, error) {
	if p.writer == nil {
		return 0, fs.ErrClosed
	}
	n, err := p.writer.Write(data)
	p.file.Size += int64(n)
	p.file.Checksum = crc32c.Update(p.file.Checksum, data[:n])
	if p.digest != nil {
		p.digest.Write(data[:n])
	}
	if r := p.output.Recorder; r != nil {
		r.Write(p.number, data[:n])
	}
	return n, p.output.stageFailure(err)
}

// EndHeader marks all that has been written so far as the part's header, which an output file holds only once.
func (p *Part) EndHeader() {
	p.file.Header, p.file.HeaderChecksum, p.file.Checksum = p.file.Size, p.file.Checksum, 0
	if r := p.output.Recorder; r != nil {
		r.EndHeader(p.number)
	}
}

// Finish makes the part's bytes durable, and returns its entry for the task's manifest. Receipt does the same for its name.
func (p *Part) Finish(rows int64) (File, error) {
	if p.writer == nil {
		return File{}, fs.ErrClosed
	}
	var err error
	if p.file.Rows = rows; p.digest != nil {
		p.file.Digest = hex.EncodeToString(p.digest.Sum(nil))
	}
	if r := p.output.Recorder; r != nil {
		r.Finish(p.number, rows)
	}
	p.file.Version, err = p.writer.finish()
	p.writer = nil
	return p.file, p.output.stageFailure(err)
}

// Discard drops an unfinished part. After Finish it does nothing.
func (p *Part) Discard() {
	if p.writer != nil {
		p.writer.Discard()
		p.writer = nil
	}
}

// Discard frees the space of finished parts whose attempt has failed. What it cannot remove goes with the staging folder.
func (o *Output) Discard(ctx context.Context, parts []File) {
	_ = o.do(ctx, func(ctx context.Context, cm committer) error {
		return store.ForEach(parts, func(part File) error { return cm.discard(ctx, o.job.ID, part) })
	})
}

// stageFailure is writeFailure for an operation in the staging folder, which must exist.
func (o *Output) stageFailure(err error) error {
	if store.IsMissing(err) {
		return spec.Failf(spec.CauseUnseen,
			"this node does not see the job's staging folder %s: it was removed, or the nodes do not share that path",
			stagingDir(o.path, o.job.ID))
	}
	return writeFailure(o.job.Output.Path, err)
}
