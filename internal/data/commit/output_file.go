package commit

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// With --output-file DIR/NAME, the job claims the hidden folder DIR/.shuffled-NAME and stages its parts there as usual.
// Before the commit, the parts are joined into one staged file. Publishing moves that to DIR/NAME and removes the folder.

func workFolderOf(file string) string {
	return store.Join(store.Dir(file), ".shuffled-"+store.Base(file))
}

// checkFileReplaceable fails unless the output file is absent, or is a plain file that the job may replace. It returns that file.
func (o *Output) checkFileReplaceable(ctx context.Context) (*store.File, error) {
	path := o.job.Output.Path
	old, exists, err := o.client.Exists(ctx, path)
	switch {
	case err != nil || !exists:
		return nil, err
	case old.Dir:
		return nil, spec.Failf(spec.CauseRequest, "--output-file %s is a folder: name a file, or use -o", path)
	case old.Special || o.client.IsLink(ctx, path):
		return nil, spec.Failf(spec.CauseRequest, "--output-file %s is a link, a pipe or a device, which a job does not replace: name a plain file", path)
	case !o.job.Output.Overwrite:
		return nil, spec.Failf(spec.CauseRequest, "the output %s already exists: choose another, or add --overwrite to replace it", path)
	}
	return &old, nil
}

// prepareFile joins the parts, and returns the one file to commit.
func (o *Output) prepareFile(ctx context.Context, cm committer, c *claim, step int, parts []File) ([]File, error) {
	if err := checkHeaders(parts); err != nil {
		return nil, err
	}
	joined, err := cm.join(ctx, c, within(o.StepDir(step)), parts, o.OnProgress)
	if err != nil {
		return nil, err
	}
	// Another program may have made the file while the job ran.
	old, err := o.checkFileReplaceable(ctx)
	if old != nil {
		err = cm.restrict(ctx, c.Job, joined, old.Perm)
	}
	return []File{joined}, err
}

// checkHeaders fails if the parts' headers differ. What a command wrote first may then be a row, which joining would drop.
func checkHeaders(parts []File) error {
	var first *File
	for i, part := range parts {
		switch {
		case part.Header == 0:
		case first == nil:
			first = &parts[i]
		case part.Header != first.Header || part.HeaderChecksum != first.HeaderChecksum:
			return spec.Failf(spec.CauseData, "%s and %s have different headers, so they cannot be joined into one file: "+
				"every task must begin its output with the same header", first.Name, part.Name)
		}
	}
	return nil
}

// joinedRanges calls use with each part, and the offset from which the joined file holds it: only the first header is kept.
func joinedRanges(parts []File, use func(part File, offset int64) error) error {
	hasHeader := false
	for _, part := range parts {
		var offset int64
		if hasHeader {
			offset = part.Header
		}
		hasHeader = hasHeader || part.Header > 0
		if err := use(part, offset); err != nil {
			return err
		}
	}
	return nil
}

var errChecksum = errors.New("a part does not have its checksum")

// copyPart copies the bytes of a part from offset on, which r yields next, and checks them against the part's checksum.
func copyPart(w io.Writer, r io.Reader, part File, offset int64, buffer []byte, progress func()) error {
	var checksum uint32
	for offset < part.Size {
		chunk := buffer[:min(int64(len(buffer)), part.Size-offset)]
		if _, err := io.ReadFull(r, chunk); err != nil {
			return err
		}
		checksum = crc32.Update(checksum, castagnoli, chunk[min(max(part.Header-offset, 0), int64(len(chunk))):])
		if _, err := w.Write(chunk); err != nil {
			return err
		}
		offset += int64(len(chunk))
		progress()
	}
	if checksum != part.Checksum {
		return errChecksum
	}
	return nil
}

const copyBuffer = 256 << 10

// confirmFile fails with fs.ErrNotExist unless the output file consists of these parts.
func (o *Output) confirmFile(ctx context.Context, _ committer, parts []File) error {
	file, err := o.client.Stat(ctx, o.job.Output.Path)
	if err != nil {
		return err
	}
	r, err := o.client.Open(ctx, file, 0, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	left, buffer := file.Size, make([]byte, copyBuffer)
	err = joinedRanges(parts, func(part File, offset int64) error {
		if left -= part.Size - offset; left < 0 {
			return errChecksum
		}
		return copyPart(io.Discard, r, part, offset, buffer, o.OnProgress)
	})
	if errors.Is(err, errChecksum) || err == nil && left != 0 {
		return fs.ErrNotExist
	}
	return err
}
