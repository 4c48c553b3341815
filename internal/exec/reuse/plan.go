package reuse

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shuffled/shuffled/internal/data/cache"
	"github.com/shuffled/shuffled/internal/data/format"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

// Planner is a plan task's use of the cache. Call Recall before the input is cut, and Finish once the plan is complete.
type Planner struct {
	*task.State
	folder *cache.Folder
	code   *task.Step
	// Decided is for the step's description. Finish completes it.
	Decided spec.StepCache

	// maps covers what every map depends on, and whole what the step does, apart from the input and the output.
	maps, whole fingerprint
	// files are all that the step reads, and watched those and the files of --depends-on.
	files   []format.File
	watched []store.File
	listed  time.Time

	now  run
	last *run
	// keptLayout says that this run has taken over the layout of the last, and outgrown that it could have, but chose a new one.
	keptLayout, outgrown bool
}

// NewPlanner prepares the use of the cache by a plan task.
func NewPlanner(state *task.State) (*Planner, error) {
	p := &Planner{State: state}
	p.Decided.Allowed, p.Decided.Scripts = allowedBy(state), map[string]string{}
	p.folder = folderOf(state, p.Decided.Allowed)
	state.Secret = p.secret
	go release() //nolint:errcheck // It is worked out while the input is sampled, and Recall gets the result.
	dir := state.Job.Cache.Dir
	for _, output := range []*spec.Output{&state.Job.Output, state.Job.Aside} {
		if output != nil && store.Inside(dir, output.Path) {
			return nil, spec.Failf(spec.CauseRequest, "--cache %s lies within the output: give it a folder of its own", dir)
		}
	}
	for _, step := range state.Job.Steps {
		for _, input := range step.Inputs {
			if below, ok := strings.CutPrefix(dir+"/", input.Path+"/"); ok && input.Path != "" && !slices.ContainsFunc(strings.Split(below, "/"), store.IsHidden) {
				return nil, spec.Failf(spec.CauseRequest, "--cache %s lies within the input %s: give it a folder of its own", dir, input.Path)
			}
		}
	}
	if state.Job.Cache.Inspect {
		return p, nil
	}
	if err := state.Stores.Mkdir(state, dir); err != nil {
		if store.IsExplained(err) {
			return nil, err
		}
		return nil, spec.Failf(spec.CauseRequest, "cannot use --cache %s: %v", dir, store.Reason(err))
	}
	return p, nil
}

func folderOf(state *task.State, allowed fs.FileMode) *cache.Folder {
	return &cache.Folder{Stores: state.Stores, Dir: state.Job.Cache.Dir, Label: cache.Label{Job: state.Job.Name, Step: state.Step.Name}, Allowed: allowed}
}

// allowedBy returns the permissions that entries may have. They are made under the same rules as the job's parts, but the folders
// around the output may keep out users whom the cache's own do not.
func allowedBy(state *task.State) fs.FileMode {
	allowed := fs.ModePerm
	for path := state.Job.Output.Path; !strings.HasPrefix(path, "s3://") && path != store.Dir(path); path = store.Dir(path) {
		if folder, err := state.Stores.Stat(state, path); err == nil && folder.Perm&0o001 == 0 {
			allowed &^= 0o077 // The entries' group need not be that folder's.
		}
	}
	return allowed
}

// secret implements task.Context.Secret. If two jobs draw one at once, the entries that rest on the loser's are never asked for again.
func (p *Planner) secret() (secret [16]byte) {
	name := cache.Plans + "/" + strings.Repeat("f", cache.NameLength)
	if kept, err := cache.Get[[16]byte](p, p.folder, name, !p.Job.Cache.Inspect); err == nil {
		return kept
	}
	if _, _ = rand.Read(secret[:]); !p.Job.Cache.Inspect { // Reading never fails.
		warnIfNotKept(p.State, cache.Put(p, p.folder, name, secret))
	}
	return secret
}

const formatPart = "the input's format"

// Recall takes the step's code and all of its files, with the time at which their listing ended, and looks for the step's last run.
func (p *Planner) Recall(code *task.Step, files []format.File, listed time.Time) (err error) {
	p.code, p.files, p.folder.Label.Step = code, files, p.Step.Name
	if p.Decided.Release, err = release(); err != nil {
		return err
	}
	p.Decided.Binary = binaryIdentity(p.Node)
	depended, watched, err := dependencies(p, p.Stores, p.Job.Cache.DependsOn)
	if err != nil {
		return err
	}
	p.Decided.Dependencies, p.watched, p.listed = digest(depended), watched, listed
	if len(watched) > 0 {
		p.listed = time.Now()
	}
	formats := map[string]bool{}
	for _, file := range files {
		p.watched = append(p.watched, file.File)
	}
	for _, input := range p.Step.Inputs {
		formats[digest([]any{input.Name, input.Format})] = true
	}
	for _, file := range p.watched {
		if rest, inside := strings.CutPrefix(file.Path, p.folder.Dir+"/"); inside && slices.Contains([]string{cache.Maps, cache.Plans}, strings.Split(rest, "/")[0]) {
			return spec.Failf(spec.CauseRequest, "--cache %s lies within what the job reads: give it a folder of its own", p.folder.Dir)
		}
	}

	reuse := code.Reuse
	if reuse.MapCode == nil {
		reuse.MapCode = reuse.Code
	}
	common := jobFingerprint(p.Context, code).with(depended)
	p.maps, p.Decided.MapLacks = p.codeFingerprint(reuse.MapCode, reuse.ReadsOnlyRecords || reuse.MapsReadOnlyRecords, true)
	p.whole, p.Decided.ReduceLacks = p.codeFingerprint(reuse.Code, reuse.ReadsOnlyRecords, false)
	p.maps, p.whole = common.with(p.maps), common.with(p.whole)
	p.now = run{Label: p.folder.Label, Parts: fingerprint{formatPart: digest(formats), releasePart: p.Decided.Release}}
	return p.chooseLayout(files)
}

// SplitSize returns the split size of the last run, or 0 if the planner is to choose one.
func (p *Planner) SplitSize() int64 { return p.now.Layout.SplitSize }

// SplitCeiling limits the split size that the planner chooses, so that one more large file of the usual size keeps two cores busy.
func (p *Planner) SplitCeiling() int64 {
	const least = 8 << 20
	var size, large int64
	for _, file := range p.files {
		if file.Size >= smallFile && file.Cuttable() {
			size, large = size+file.Size, large+1
		}
	}
	if large == 0 {
		return math.MaxInt64
	}
	return max(least, size/large/2)
}

// Reducers returns the number of reducers in place of the one that the input's size suggests.
func (p *Planner) Reducers(bySize int) int { return cmp.Or(p.now.Layout.Reducers, bySize) }

// Finish gives each map its key. If the cache has the step's whole result, it changes the plan to one without maps, whose reducers
// restore their parts, and returns the entries for the plan file. Otherwise it returns nil.
func (p *Planner) Finish(plan *spec.Plan, splitSize int64, maps, side []task.MapInput) (restore []task.MapInput) {
	output := outputFingerprint(p.Context, cmp.Or(plan.Reducers, plan.Maps))
	everyMap := p.maps.with(nil)
	everyMap.add("the number of reducers", plan.Reducers)
	if plan.Reducers == 0 {
		everyMap = everyMap.with(output)
	}
	keys := p.keyMaps(everyMap, maps, side)
	whole := p.whole.with(output)
	whole.add("the step's maps", keys)
	p.Decided.Result = entryName(cache.Steps, p.Decided.Release, whole)

	p.now.Layout.SplitSize, p.now.Layout.Reducers = splitSize, plan.Reducers
	p.Decided.Ranges = cache.Plans + "/1" + digest([]any{p.now.Layout.ID, plan.Reducers, p.Decided.Release})[1:]
	p.now.Parts = p.now.Parts.with(output).with(everyMap).with(p.whole)
	p.now.Parts["the split size"] = digest(p.Tuning.SplitSize)
	if strides := stridesOf(p.files); len(p.files) > looseFiles {
		p.now.Parts["the number of small files in a split"] = digest(strides)
	}
	for name, sum := range p.now.Parts {
		if p.now.Parts[name] = sum[:rememberedDigits]; strings.HasPrefix(name, "the variable ") || strings.HasPrefix(name, "the parameter ") {
			p.now.Parts[name] = sum[:secretDigits]
		}
	}
	plan.CacheNote = p.explain(plan.Sampled && p.keptLayout && !p.folder.Has(p, p.Decided.Ranges))
	sampled := plan.Sampled
	if p.Step.Cache != nil && p.Step.Cache.Unreadable {
		plan.CacheNote = "the step's result in the cache was damaged or removed"
	} else if plan.Reducers > 0 {
		restore = p.planRestore(plan)
	}
	plan.CacheNote = printable.Clip(plan.CacheNote, task.MaxWarning)
	if !p.Job.Cache.Inspect {
		warnIfNotKept(p.State, cache.Put(p, p.folder, p.now.name, p.now))
	}
	switch inspect := p.Job.Cache.Inspect; {
	case restore == nil && inspect:
		for _, name := range p.mapEntries(sampled, maps) {
			if p.folder.Has(p, name) {
				p.Result.Counters[spec.CachedMaps]++
			}
		}
	case restore == nil:
		awaitTick(p, p.watched, p.listed)
	case !inspect: // The maps count as used too, or pruning would take them before the next new file arrives.
		_ = store.ForEach(p.mapEntries(sampled, maps), func(name string) error { p.folder.Touch(p, name); return nil })
	}
	return restore
}

// keyMaps sets the maps' keys, and returns them.
func (p *Planner) keyMaps(everyMap fingerprint, maps, side []task.MapInput) (keys []string) {
	files := map[string]store.File{}
	for _, file := range p.files {
		files[file.Path] = file.File
	}
	var sides []fingerprint
	for _, input := range side {
		sides = append(sides, p.inputFingerprint(input, files))
	}
	shared := fingerprint{"every map": digest(everyMap)}
	shared.add("the side input", sides)
	for i := range maps {
		f := p.inputFingerprint(maps[i], files).with(shared)
		if !p.code.Reuse.Anywhere {
			f.add("the map's number", i)
		}
		maps[i].Cache.Key = digest(f)
		for _, piece := range maps[i].Split.Pieces {
			if file := files[piece.Path]; !file.Changed.IsZero() && file.Digest == "" {
				maps[i].Cache.Files = append(maps[i].Cache.Files, store.File{Path: file.Path, Version: file.Version, Changed: file.Changed})
			}
		}
		keys = append(keys, maps[i].Cache.Key)
	}
	return keys
}

// inputFingerprint covers what one map reads.
func (p *Planner) inputFingerprint(input task.MapInput, files map[string]store.File) fingerprint {
	pieces := slices.Clone(input.Split.Pieces)
	var names, identities []string
	for i := range pieces {
		file, name := files[pieces[i].Path], pieces[i].Path
		// An earlier step's folder differs in each job, so code can rely only on the part's own name.
		if file.Digest != "" && p.code.Reuse.IgnoresPartNames {
			name = ""
		} else if file.Digest != "" {
			name = store.Base(name)
		}
		names, identities = append(names, name), append(identities, identity(file))
		pieces[i].Path, pieces[i].Version, pieces[i].Size = "", "", 0
	}
	input.Split.Pieces, input.Split.Hosts, input.Split.Window, input.Unsplit, input.Cache = nil, nil, 0, "", task.CacheInput{}
	f := fingerprint{"the files": digest(identities)}
	f.add("the files' names", names)
	f.add("the pieces", pieces)
	f.add(formatPart, input)
	return f
}

// planRestore returns nil unless the cache seems to hold the step's result.
func (p *Planner) planRestore(plan *spec.Plan) []task.MapInput {
	kept, err := cache.Get[stepEntry](p, p.folder, p.Decided.Result, !p.Job.Cache.Inspect)
	if err != nil || len(kept.Reducers) != plan.Reducers {
		return nil
	}
	err = store.ForEach(kept.Reducers, func(reducer keptReducer) error {
		if !p.folder.Has(p, reducer.Entry) {
			return fs.ErrNotExist
		}
		return nil
	})
	if err != nil {
		return nil
	}
	inputs := make([]task.MapInput, plan.Reducers)
	for i, reducer := range kept.Reducers {
		inputs[i].Cache = task.CacheInput{Key: reducer.Entry, Receipt: reducer.Receipt}
	}
	// The first reducer reports the counters of the whole step, which include those of its plan task.
	kept.Totals.Counters[spec.CachedMaps] = int64(plan.Maps)
	inputs[0].Cache.Totals = &kept.Totals
	clear(p.Result.Counters)
	plan.CachedMaps, plan.Maps, plan.Sampled, plan.Local = plan.Maps, 0, false, nil
	return inputs
}

// mapEntries names the entries that the maps would ask for, or none if they need key ranges that the cache lacks.
func (p *Planner) mapEntries(sampled bool, maps []task.MapInput) (names []string) {
	var ranges spec.Hash
	if sampled {
		bounds, err := cache.Get[[]byte](p, p.folder, p.Decided.Ranges, !p.Job.Cache.Inspect)
		if err != nil {
			return nil
		}
		sum := sha256.Sum256(bounds)
		ranges = spec.Hash(hex.EncodeToString(sum[:]))
	}
	for _, input := range maps {
		names = append(names, mapEntry(p.Decided.Release, input, ranges))
	}
	return names
}

func mapEntry(release string, input task.MapInput, ranges spec.Hash) string {
	f := fingerprint{"key": input.Cache.Key}
	f.add("the key ranges", ranges)
	return entryName(cache.Maps, release, f)
}

// warningPrefix starts the warnings about the cache, which are not repeated when a step is reused.
const warningPrefix = "--cache: "

// warnIfNotKept reports an error in writing to the cache, which fails no job.
func warnIfNotKept(state *task.State, err error) {
	if err != nil && state.Err() == nil {
		warning := fmt.Sprintf(warningPrefix+"finished work could not be kept in %s: %v", state.Job.Cache.Dir, store.Reason(err))
		state.Result.Warnings = append(state.Result.Warnings, printable.Clip(warning, task.MaxWarning))
	}
}
