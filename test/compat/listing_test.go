package compat

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "record what is new, and write docs/reference.md")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A listing has one line for each promise, so that a change shows as a line that is gone.
type listing []string

func (l *listing) add(format string, args ...any) { *l = append(*l, fmt.Sprintf(format, args...)) }

func (l listing) sorted() listing { return slices.Compact(slices.Sorted(slices.Values(l))) }

func (l listing) without(other listing) listing {
	other = other.sorted()
	return slices.DeleteFunc(l.sorted(), func(line string) bool {
		_, found := slices.BinarySearch(other, line)
		return found
	})
}

// check compares the listing with its record. Adding new lines to that is all that it ever writes.
func (l listing) check(path string, adding bool) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	recorded := listing(strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }))
	var broken, unrecorded error
	if gone := recorded.without(l); len(gone) > 0 {
		broken = fmt.Errorf("%s promises this, which has been removed or changed. If users gain by that, "+
			"delete these lines from it, and give the upgrade step in CHANGELOG.md:\n\t%s", path, strings.Join(gone, "\n\t"))
	}
	if added := l.without(recorded); len(added) > 0 && adding && broken == nil {
		return os.WriteFile(path, []byte(strings.Join(l.sorted(), "\n")+"\n"), 0o644)
	} else if len(added) > 0 {
		unrecorded = fmt.Errorf("this is new, and `make record` makes it a promise:\n\t%s", strings.Join(added, "\n\t"))
	}
	return errors.Join(broken, unrecorded)
}

func TestNothingThatWasListedHasChanged(t *testing.T) {
	for name, list := range map[string]func(*testing.T) listing{
		"go": listGoAPI, "commands": listCommands, "variables": listVariables, "settings": listSettings,
		"fields": listFields, "counters": listCounters, "metrics": listMetrics,
	} {
		t.Run(name, func(t *testing.T) { must(t, list(t).check("testdata/"+name+".txt", *update)) })
	}
}

func TestARecordOnlyGrows(t *testing.T) {
	path := t.TempDir() + "/record"
	for _, step := range []struct {
		now          listing
		adding, fail bool
		record       string
	}{
		{listing{"b", "a"}, true, false, "a\nb\n"},
		{listing{"a", "b"}, false, false, "a\nb\n"},
		{listing{"a"}, false, true, "a\nb\n"},
		{listing{"a", "c"}, true, true, "a\nb\n"},
		{listing{"a", "b", "c"}, false, true, "a\nb\n"},
		{listing{"a", "b", "c"}, true, false, "a\nb\nc\n"},
	} {
		err := step.now.check(path, step.adding)
		if record, _ := os.ReadFile(path); (err != nil) != step.fail || string(record) != step.record {
			t.Fatalf("%+v: the record is %q, and the error %v", step, record, err)
		}
	}
}
