package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/disk"
	"github.com/shuffled/shuffled/shuffle"
)

const (
	// minBundled is the least number of outputs in a bundle, and of reducers that read it. With fewer, it saves less than it costs.
	minBundled = 16
	// bundlePatience is how long readers wait for a bundle, from when it became due. After that they read the maps' own files.
	bundlePatience = time.Second
)

// stepKey names a step of a job.
type stepKey struct {
	job  string
	step int
}

// stepOutputs is the finished map outputs of a step on this node, and their bundles. The Scratch's lock guards it.
type stepOutputs struct {
	stepKey
	// folders holds, by volume, the job's folder with a separator at its end.
	folders []string
	// outputs has no pointers and no paths, since there may be a million.
	outputs map[outputKey]outputPlace

	// unbundled holds the outputs that will go into the next bundle, which have unbundledBytes together and so many partitions each.
	unbundled      []outputKey
	unbundledBytes int64
	partitions     int
	bundles        []*bundle

	bundling       context.Context
	cancelBundling context.CancelFunc
	writers        sync.WaitGroup
}

type outputKey struct {
	index        int
	term, serial uint64
}

type outputPlace struct {
	volume, position uint16
	// bundle is 1 plus an index in bundles, or 0 for an output that stays out of them. It may be that of the next bundle.
	bundle uint32
}

// A bundle is a file with copies of many outputs' small segments. It only saves reads: nothing depends on its being written.
type bundle struct {
	path    string
	outputs int
	// ready is done once the file is written, has failed, or has been due for bundlePatience.
	ready context.Context
}

func keyOf(id spec.AttemptID) outputKey { return outputKey{id.Task.Index, id.Term, id.Serial} }

func (o *stepOutputs) dir(key outputKey, volume uint16) string {
	id := spec.AttemptID{Task: spec.TaskID{Step: o.step, Kind: spec.KindMap, Index: key.index}, Term: key.term, Serial: key.serial}
	return o.folders[volume] + id.String()
}

func (o *stepOutputs) bundleDir(volume int) string {
	return fmt.Sprint(o.folders[volume], "bundles-", o.step)
}

// bundledSize returns the size of a finished map's output if it should go into a bundle, and otherwise 0. That takes small segments, and
// reducers whose share is likely to fit their memory: they then write nothing, so the bundle is the data's second write at most.
func bundledSize(order spec.Assignment, counters spec.Counters, memory int64) int64 {
	stored := counters[spec.MapOutputMaterializedBytes]
	raw := stored
	if counters[spec.CombineInputRecords] == 0 {
		raw = max(stored, counters[spec.MapOutputBytes])
	}
	if reducers := int64(order.Reducers); reducers < minBundled || stored/reducers > shuffle.SmallSegment || raw/reducers*int64(order.Maps) > memory/4 {
		return 0
	}
	return max(stored, 1)
}

// keep makes a folder's map output available. If bundledBytes is not 0, the output has that size and goes into a bundle.
func (s *Scratch) keep(p *attemptDir, partitions int, bundledBytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, p.dirKey)
	step := stepKey{p.job, p.id.Task.Step}
	o := s.steps[step]
	if o == nil {
		o = &stepOutputs{stepKey: step, outputs: map[outputKey]outputPlace{}}
		for _, v := range s.volumes {
			o.folders = append(o.folders, filepath.Join(v.root, p.job)+string(filepath.Separator))
		}
		o.bundling, o.cancelBundling = context.WithCancel(context.Background())
		s.steps[step] = o
	}
	place := outputPlace{volume: uint16(slices.Index(s.volumes, p.volume))}
	if bundledBytes > 0 {
		place.bundle = uint32(len(o.bundles) + 1)
		o.unbundled, o.unbundledBytes, o.partitions = append(o.unbundled, keyOf(p.id)), o.unbundledBytes+bundledBytes, partitions
	}
	if o.outputs[keyOf(p.id)] = place; len(o.unbundled) == shuffle.MaxBundled {
		s.startBundle(o)
	}
}

// startBundle gives the unbundled outputs their places in a new bundle, and writes that in the background. The caller holds the lock.
func (s *Scratch) startBundle(o *stepOutputs) {
	slices.SortFunc(o.unbundled, func(a, b outputKey) int { return cmp.Compare(a.index, b.index) })
	dirs := make([]string, len(o.unbundled))
	for i, key := range o.unbundled {
		place := o.outputs[key]
		place.position = uint16(i)
		o.outputs[key], dirs[i] = place, o.dir(key, place.volume)
	}
	volume, size, partitions := len(o.bundles)%len(s.volumes), o.unbundledBytes, o.partitions
	ready, markReady := context.WithTimeout(context.Background(), bundlePatience)
	b := &bundle{path: filepath.Join(o.bundleDir(volume), fmt.Sprint(len(o.bundles))), outputs: len(dirs), ready: ready}
	o.bundles, o.unbundled, o.unbundledBytes = append(o.bundles, b), nil, 0
	o.writers.Go(func() {
		defer markReady()
		select {
		case s.bundleWriter <- struct{}{}:
			defer func() { <-s.bundleWriter }()
		case <-o.bundling.Done():
			return
		}
		// A bundle must not take the space that attempts need.
		const entryBytes, spare = 48, 10
		if disk.Measure(s.volumes[volume].root).Free > spare*(size+entryBytes*int64(partitions*len(dirs))) && os.MkdirAll(filepath.Dir(b.path), 0o700) == nil {
			_ = shuffle.WriteBundle(o.bundling, b.path, dirs, partitions) // Without it, reducers read the maps' own files.
		}
	})
}

// Locate finds a map attempt's output. If its bundle is being written, it waits for that.
func (s *Scratch) Locate(job, attempt string) (dir string, bundled shuffle.Bundled, ok bool) {
	var id spec.AttemptID
	if id.UnmarshalText([]byte(attempt)) != nil {
		return "", bundled, false
	}
	dir, bundled, b := s.output(job, id)
	if b != nil {
		<-b.ready.Done()
	}
	return dir, bundled, dir != ""
}

// output returns the folder of a map attempt's output, or "", and its bundle if it has one. A reducer is about to read the output, so
// its bundle is started now, if there is enough for one.
func (s *Scratch) output(job string, id spec.AttemptID) (dir string, bundled shuffle.Bundled, b *bundle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o, key := s.steps[stepKey{job, id.Task.Step}], keyOf(id)
	if o == nil || id.Task.Kind != spec.KindMap {
		return "", bundled, nil
	}
	place, found := o.outputs[key]
	if !found {
		return "", bundled, nil
	}
	if int(place.bundle) > len(o.bundles) && len(o.unbundled) >= minBundled {
		s.startBundle(o)
		place = o.outputs[key]
	}
	if place.bundle > 0 && int(place.bundle) <= len(o.bundles) {
		b = o.bundles[place.bundle-1]
		bundled = shuffle.Bundled{Path: b.path, Outputs: b.outputs, Position: int(place.position)}
	}
	return o.dir(key, place.volume), bundled, b
}

// awaitBundles waits for the bundles of a step that are being written.
func (s *Scratch) awaitBundles(step stepKey) {
	var bundles []*bundle
	s.mu.Lock()
	if o := s.steps[step]; o != nil {
		bundles = o.bundles
	}
	s.mu.Unlock()
	for _, b := range bundles {
		<-b.ready.Done()
	}
}

// stopBundling returns once none of the step's bundles is being written. The step must no longer be in the Scratch.
func (o *stepOutputs) stopBundling() {
	o.cancelBundling()
	o.writers.Wait()
}

// folderPaths yields all folders that the step's outputs and bundles take.
func (o *stepOutputs) folderPaths(yield func(string) bool) {
	for volume := range o.folders {
		if !yield(o.bundleDir(volume)) {
			return
		}
	}
	for key, place := range o.outputs {
		if !yield(o.dir(key, place.volume)) {
			return
		}
	}
}
