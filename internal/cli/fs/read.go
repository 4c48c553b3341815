package fs

import (
	"bufio"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/shuffled/shuffled/internal/data/codec"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
)

func (s *shell) read(file item, use func(io.Reader) error) error {
	var content io.ReadCloser
	var err error
	switch {
	case file.Dir:
		err = errIsDir
	case file.Special && store.IsPlain(file.Path):
		content, err = os.Open(file.Path)
	case file.Special:
		err = errNotRegular
	default:
		content, err = s.Stores.Open(s.ctx, file.File, 0, 0)
	}
	if err != nil {
		return pathError(file.shown, err)
	}
	defer content.Close()
	return use(content)
}

// output wraps standard output, so that a failed write gives Hadoop's message.
type output struct{ w io.Writer }

func (o output) Write(data []byte) (int, error) {
	n, err := o.w.Write(data)
	if err != nil {
		err = errOutputClosed
	}
	return n, err
}

func copyTo(w io.Writer) func(io.Reader) error {
	return func(r io.Reader) error { return copyFrom(r)(w) }
}

func copyFrom(r io.Reader) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.Copy(w, r)
		return err
	}
}

func (s *shell) cat(operands []string) {
	s.each(s.globAll(operands, s.Locate), func(file item) error { return s.read(file, copyTo(output{s.Stdout})) })
}

func (s *shell) text(operands []string) {
	joiner := format.NewJoiner(output{s.Stdout})
	s.each(s.globAll(operands, s.Locate), func(file item) error {
		return s.read(file, func(r io.Reader) error {
			content, name := bufio.NewReader(r), file.shown
			// Hadoop also recognizes gzip by its magic number, whatever the file's name.
			head, err := content.Peek(4)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			// A SequenceFile's fourth byte is its version, of which 6 is the last.
			if string(head) == "Obj\x01" || len(head) == 4 && string(head[:3]) == "SEQ" && head[3] <= 6 {
				return pathError(file.shown, hadoopMessage("Is a SequenceFile or an Avro file, which only Hadoop can decode; -cat prints its bytes"))
			}
			if strings.HasPrefix(string(head), "\x1f\x8b") && codec.NameOf(name) == "" {
				name += ".gz"
			}
			return joiner.Add(name, content)
		})
	})
}

func (s *shell) getmerge(operands []string) {
	last := len(operands) - 1
	files := s.filesWithin(s.globAll(operands[:last], s.Locate))
	target, err := s.find(operands[last], store.Resolve)
	switch {
	case err != nil || s.status != 0:
	case target.Dir:
		err = pathError(target.shown, errIsDir)
	case slices.ContainsFunc(files, func(file item) bool { return file.Path == target.Path }):
		err = pathError(target.shown, hadoopMessage("Is one of the files to merge"))
	default:
		err = s.write(target, nil, func(w io.Writer) error { return s.merge(w, files, target) })
	}
	s.report(err)
}

// filesWithin replaces each folder with the files that lie directly in it.
func (s *shell) filesWithin(items []item) (files []item) {
	s.each(items, func(it item) (err error) {
		within := []item{it}
		if it.Dir {
			within, err = s.children(it)
		}
		files = append(files, within...)
		return err
	})
	return slices.DeleteFunc(files, func(file item) bool {
		name := store.Base(file.Path)
		isChecksum := strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".crc")
		return file.Dir || isChecksum || file.Size == 0 && s.flags["-skip-empty-file"]
	})
}

// merge concatenates the files. To drop the repeated headers of CSV parts it must decompress them, and it then compresses the result
// according to the target's suffix.
func (s *shell) merge(w io.Writer, files []item, target item) error {
	hasHeaders, codecName := slices.ContainsFunc(files, func(file item) bool { return format.HasHeader(file.Path) }), ""
	if hasHeaders {
		codecName = codec.NameOf(target.Path)
	}
	merged, err := codec.Compress(w, codecName)
	if err != nil {
		return err
	}
	joiner := format.NewJoiner(merged)
	for _, file := range files {
		add := copyTo(merged)
		if hasHeaders {
			add = func(r io.Reader) error { return joiner.Add(file.shown, r) }
		}
		if err := s.read(file, add); err != nil {
			return err
		}
		if s.flags["-nl"] {
			if _, err := io.WriteString(merged, "\n"); err != nil {
				return err
			}
		}
	}
	return merged.Close()
}
