package fs

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shuffled/shuffled/internal/sys/printable"
)

func (s *shell) mkdir(operands []string) {
	for _, operand := range operands {
		s.report(s.makeFolder(operand))
	}
}

func (s *shell) makeFolder(written string) error {
	dir, err := s.find(written, s.Locate)
	switch {
	case err != nil:
		return err
	case dir.exists && !dir.Dir:
		return pathError(dir.shown, errNotDir)
	case s.flags["-p"]:
	case dir.exists:
		return pathError(dir.shown, errExists)
	default:
		if err := s.checkParent(dir); err != nil {
			return err
		}
	}
	return pathError(dir.shown, s.Stores.Mkdir(s.ctx, dir.Path))
}

func (s *shell) touchz(operands []string) {
	for _, operand := range operands {
		s.report(s.makeEmpty(operand))
	}
}

func (s *shell) makeEmpty(written string) error {
	file, err := s.find(written, s.Locate)
	switch {
	case err != nil:
		return err
	case file.Dir:
		return pathError(file.shown, errIsDir)
	case file.Size > 0:
		return pathError(file.shown, errNotEmpty)
	}
	if err := s.checkParent(file); err != nil {
		return err
	}
	return s.write(file, nil, copyFrom(strings.NewReader("")))
}

func (s *shell) rm(operands []string) {
	// HDFS refuses to remove its root. So do we, also when another store is configured to serve hdfs:// paths.
	root, _ := s.Locate("hdfs:///")
	for _, operand := range operands {
		items, err := s.glob(operand, s.Locate)
		if !s.flags["-f"] || !errors.Is(err, errMissing) {
			s.report(err)
		}
		s.each(items, func(it item) error {
			switch {
			case it.Dir && !s.flags["-r"] && !s.flags["-R"]:
				return pathError(it.shown, errIsDir)
			case it.Path == root:
				return pathError(it.shown, errDenied)
			}
			return s.remove(it)
		})
	}
}

// remove moves an item to the trash if its store has one, and otherwise deletes it permanently.
func (s *shell) remove(it item) error {
	if !s.flags["-skipTrash"] {
		kept, err := s.Stores.Trash(s.ctx, it.Path, s.Trash)
		switch none := errors.Is(err, errors.ErrUnsupported); {
		case none && s.Trash:
			return pathError(it.shown, errors.New("fs.trash.interval asks for a trash, which only HDFS has: add -skipTrash to remove it for good"))
		case err != nil && !none:
			return pathError(it.shown, fmt.Errorf("cannot move it to the trash (%v): add -skipTrash to remove it for good", err)) //nolint:errorlint // the cause is about the trash, not the item
		case kept != "":
			fmt.Fprintf(s.Stderr, "Moved: '%s' to trash at: %s\n", printable.Line(it.shown), printable.Line(kept))
			return nil
		}
	}
	if s.flags["-safely"] {
		if err := s.checkFewFiles(it); err != nil {
			return err
		}
	}
	if err := s.Stores.Remove(s.ctx, it.Path); err != nil {
		return pathError(it.shown, err)
	}
	fmt.Fprintln(s.Stdout, "Deleted", printable.Line(it.shown))
	return nil
}

// safeRemoveLimit is the most files that -rm -safely deletes permanently from one folder. Above it, Hadoop asks for confirmation.
const safeRemoveLimit = 100

func (s *shell) checkFewFiles(top item) error {
	files := 0
	return s.walk(top, func(it item) error {
		if it.isLeaf() {
			files++
		}
		if files > safeRemoveLimit {
			return pathError(top.shown, fmt.Errorf("it holds more than %d files, so -safely keeps it", safeRemoveLimit))
		}
		return nil
	})
}

func (s *shell) test(operands []string) {
	switch {
	case len(s.flags) == 0:
		s.usageError(hadoopMessage("No test flag given"))
		return
	case len(s.flags) > 1:
		s.usageError(hadoopMessage("Only one test flag is allowed"))
		return
	}
	items, err := s.glob(operands[0], s.Locate)
	if errors.Is(err, errMissing) {
		s.status = exitFailed
		return
	}
	s.report(err)
	for _, it := range items {
		if s.flags["-d"] && !it.Dir || s.flags["-f"] && it.Dir || s.flags["-s"] && it.Size == 0 || s.flags["-z"] && it.Size > 0 {
			s.status = exitFailed
		}
	}
}
