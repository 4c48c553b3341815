package table

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/format/jsonl"
	"github.com/shuffled/shuffled/internal/data/row"
)

const (
	// Objects that are used as maps can have any number of names, so a survey limits their number and their depth.
	maxMembers, maxMemberDepth = 10_000, 16
	// wholeSurveySize is the largest input that is read whole to find all its columns. Of a larger one, a sample is.
	wholeSurveySize = 256 << 20
)

// members holds the member names that a survey has found. A survey reads JSON rows while the job is planned.
type members struct {
	names
	count int
	rows  int64
	// complete says that every row was read.
	complete bool
}

// names are those of the members of an object, in the order in which they were first seen.
type names struct {
	all    []string
	within map[string]*names
}

// add notes the members of an object.
func (m *members) add(into *names, object []byte, depth int, scratch *row.Batch) {
	for _, field := range jsonl.Fields(nil, object, scratch) {
		within := into.within[string(field.Name)]
		if within == nil && m.count < maxMembers {
			within = into.put(string(field.Name), &names{})
			m.count++
		}
		if within != nil && field.Kind == row.Nested && jsonl.IsObject(field.Bytes) && depth < maxMemberDepth {
			m.add(within, field.Bytes, depth+1, scratch)
		}
	}
}

func (n *names) put(name string, within *names) *names {
	if n.within == nil {
		n.within = map[string]*names{}
	}
	n.all, n.within[name] = append(n.all, name), within
	return within
}

// paths returns the members that a name could mean. A member with a dot in its name beats one within an object.
func (n *names) paths(name string) (paths [][]string) {
	for _, i := range row.Find(n.all, name) {
		paths = append(paths, []string{n.all[i]})
	}
	for dot := range len(name) {
		if name[dot] != '.' || paths != nil {
			continue
		}
		for _, i := range row.Find(n.all, name[:dot]) {
			for _, rest := range n.within[n.all[i]].paths(name[dot+1:]) {
				paths = append(paths, append([]string{n.all[i]}, rest...))
			}
		}
	}
	return paths
}

// dotted lists every path.
func (n *names) dotted() (paths []string) {
	for _, name := range n.all {
		paths = append(paths, name)
		for _, rest := range n.within[name].dotted() {
			paths = append(paths, name+"."+rest)
		}
	}
	return paths
}

var errEnough = errors.New("the survey has seen enough")

// surveyMembers adds the names in some splits to those known. It stops at the first row that has the wanted path, if any.
func (in *input) surveyMembers(splits []format.Split, wanted []string) error {
	m, s := in.members, &scan{Form: in.form}
	slot := s.add(column{Path: wanted})
	var scratch row.Batch
	err := in.read(s, splits, func(r *rows) error {
		if scratch.Reset(0); jsonl.IsObject(r.bytes) {
			m.add(&m.names, r.bytes, 0, &scratch)
		}
		if m.rows++; r.values[slot].Kind != row.Null || wanted != nil && m.count < maxMembers && m.has(wanted) {
			return errEnough
		}
		return nil
	})
	in.Names = m.all
	return err
}

// has reports whether a member with exactly that path was seen.
func (n *names) has(path []string) bool {
	for _, name := range path {
		if n = n.within[name]; n == nil {
			return false
		}
	}
	return true
}

// surveyWhole reads the whole input for its names, unless it finds the wanted path first.
func (in *input) surveyWhole(wanted []string) (found bool, err error) {
	if in.members.complete {
		return false, nil
	}
	if err := in.surveyMembers(in.whole, wanted); err != nil {
		if errors.Is(err, errEnough) {
			return true, nil
		}
		return false, err
	}
	in.members.complete = true
	return false, nil
}

// allNames returns the columns that JSON rows get when they are written in a format with a header.
func (in *input) allNames() (_ []string, err error) {
	if in.isJSON() && in.sides == nil && in.size <= wholeSurveySize {
		_, err = in.surveyWhole(nil)
	}
	return in.Names, err
}

// findMember looks in the sample first. A name that is not there may be rare, so the rest of the input is searched
// for it, and it is refused only if no row has it.
func (in *input) findMember(name string) (column, error) {
	paths, literal := in.members.paths(name), strings.Split(name, ".")
	if number, err := strconv.Atoi(name); paths == nil && err == nil && number >= 1 && number <= len(in.Names) {
		paths = [][]string{{in.Names[number-1]}}
	}
	searched := in.sides
	if searched == nil {
		searched = []*input{in}
	}
	for _, side := range searched {
		if paths != nil || !side.isJSON() {
			continue
		}
		found, err := side.surveyWhole(literal)
		if err != nil {
			return column{}, err
		}
		if paths = side.members.paths(name); found {
			paths = [][]string{literal}
		}
	}
	switch {
	case len(paths) > 1:
		return column{}, refuse("%s has members named %q and %q: give one of them exactly, in place of %q",
			in.label, strings.Join(paths[0], "."), strings.Join(paths[1], "."), name)
	case paths == nil && !in.isEmpty():
		return column{}, unknownColumn(in.label, name, slices.Clip(in.members.dotted()))
	case paths == nil:
		paths = [][]string{literal}
	}
	return column{Name: strings.Join(paths[0], "."), Path: paths[0]}, nil
}
