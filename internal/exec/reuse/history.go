package reuse

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/shuffled/shuffled/internal/data/cache"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// A run is what the cache remembers of how a step was planned. It decides which entries the next run asks for, and explains a miss.
// It never decides whether an entry is valid, so a wrong one costs only time.
type run struct {
	Label cache.Label
	// Parts holds the first digits of each digest in the step's fingerprint.
	Parts fingerprint
	// Files holds a hash of each input file's identity, by a hash of its name.
	Files  map[uint64]uint64
	Layout layout

	name string // of its entry
}

// A variable or a parameter may be a short secret, so it gets too few digits to confirm a guess. One change in 256 then goes unnamed.
const rememberedDigits, secretDigits = 6, 2

// layout is what a plan otherwise derives from the size and a sample of the whole input. A later run keeps it, since a change would
// make every map's output useless.
type layout struct {
	// ID is a digest of the input that the layout was chosen for, and Size is that input's. Added counts the bytes that later runs
	// have found new or changed.
	ID          string
	Size, Added int64
	SplitSize   int64
	Reducers    int
}

// outgrown reports whether the input has so little left of the one that the layout was chosen for that its reducers may be too few,
// or their ranges too uneven. Choosing again then costs at most a third more than the new input has cost.
func (l layout) outgrown() bool { return l.Added > max(3*l.Size, 256<<20) }

func hashFiles(files []format.File) map[uint64]uint64 {
	hashes := map[uint64]uint64{}
	for _, file := range files {
		name, content := hashFile(file)
		hashes[name] = content
	}
	return hashes
}

func hashFile(file format.File) (name, content uint64) {
	return xxhash.Sum64String(stableName(file.File)), xxhash.Sum64String(identity(file.File))
}

// overlap counts the files that a run has read too, and those of them that have not changed since.
func (r *run) overlap(files map[uint64]uint64) (named, same int) {
	for name, content := range files {
		if earlier, ok := r.Files[name]; ok {
			if named++; earlier == content {
				same++
			}
		}
	}
	return named, same
}

// recall returns the run that has the most files in common with this one, among those whose names start with prefix. It prefers the
// latest. If none has any in common, it returns the latest of the same job and step, or else nil. Of runs with other maps, which
// runPrefix covers, only those of a step of the same name count.
func (p *Planner) recall(entries []cache.Entry, prefix string) (best *run) {
	const most = 64
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry cache.Entry) bool { return !strings.HasPrefix(entry.Name(), prefix) })
	bestScore := 0
	for _, entry := range entries[:min(len(entries), most)] {
		r, err := cache.Get[run](p, p.folder, entry.Name(), false)
		if err != nil || prefix == runPrefix && r.Label.Step != p.now.Label.Step {
			continue
		}
		named, same := r.overlap(p.now.Files)
		score := 2 * (named + same)
		if r.Label == p.now.Label {
			score++
		}
		if r.name = entry.Name(); score > bestScore {
			best, bestScore = &r, score
		}
		if score > 4*len(p.now.Files) {
			break
		}
	}
	return best
}

// The entries of runs have names that start with runPrefix, followed by the digest that all runs with the same maps have.
const runPrefix = cache.Plans + "/0"

// chooseLayout finds the last run of the step, and takes over its layout if that lets any map be reused.
func (p *Planner) chooseLayout(files []format.File) error {
	entries, err := p.folder.List(p, cache.Plans)
	if err != nil {
		return err
	}
	family := runPrefix + digest([]any{p.maps, p.code.Reducers, p.Tuning.Reducers, p.Tuning.SplitSize, p.now.Parts[formatPart]})[:cache.NameLength/2-1]
	p.now.Files = hashFiles(files)
	p.now.Layout = layout{ID: digest([]any{family, p.now.Files})}
	p.now.name = family + p.now.Layout.ID[:cache.NameLength/2]
	for _, file := range files {
		p.now.Layout.Size += file.Size
	}
	if p.last = p.recall(entries, family); p.last == nil {
		p.last = p.recall(entries, runPrefix)
		return nil
	}
	named, same := p.last.overlap(p.now.Files)
	if named > 0 {
		p.now.name = p.last.name
	}
	kept := p.last.Layout
	for _, file := range files {
		if name, content := hashFile(file); p.last.Files[name] != content {
			kept.Added += file.Size
		}
	}
	if p.outgrown = same > 0 && kept.outgrown(); same > 0 && !p.outgrown {
		p.now.Layout, p.keptLayout = kept, true
	}
	return nil
}

// explain says how this run differs from the last.
func (p *Planner) explain(rangesLost bool) string {
	if p.last == nil {
		return "the cache has no earlier run of this step"
	}
	var changed []string
	for _, name := range slices.Sorted(maps.Keys(p.last.Parts.with(p.now.Parts))) {
		if p.last.Parts[name] != p.now.Parts[name] {
			changed = append(changed, name)
		}
	}
	var reasons []string
	if len(changed) > 0 {
		reasons = append(reasons, someOf(changed)+" changed")
	}
	if moved := p.explainFiles(p.files); moved != nil {
		if reasons = append(reasons, moved...); !p.code.Reuse.Anywhere {
			reasons = append(reasons, "this step's maps depend on their place in the input")
		}
	}
	if p.outgrown {
		reasons = append(reasons, fmt.Sprintf("the splits, reducers and key ranges were chosen again, as the input has outgrown the %v that they suited",
			spec.Size(p.last.Layout.Size)))
	}
	if rangesLost {
		reasons = append(reasons, "the key ranges were chosen again, as the cache no longer has them")
	}
	if reasons == nil {
		return spec.NothingChanged
	}
	return strings.Join(reasons, "; ")
}

func (p *Planner) explainFiles(files []format.File) (reasons []string) {
	var added, changed []string
	parts := 0
	for _, file := range files {
		name, content := hashFile(file)
		switch earlier, known := p.last.Files[name]; {
		case earlier == content:
		case file.Digest != "":
			parts++
		case known:
			changed = append(changed, store.Base(file.Path))
		default:
			added = append(added, store.Base(file.Path))
		}
	}
	if added != nil {
		reasons = append(reasons, "new input: "+someOf(added))
	}
	if changed != nil {
		reasons = append(reasons, "changed input: "+someOf(changed))
	}
	if parts > 0 {
		return append(reasons, printable.Count(parts, "part")+" of an earlier step or a pipe changed")
	}
	if named, _ := p.last.overlap(p.now.Files); named < len(p.last.Files) {
		reasons = append(reasons, printable.Count(len(p.last.Files)-named, "input file")+" removed")
	}
	return reasons
}

// someOf lists the first few names.
func someOf(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	} else if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return names[0]
}
