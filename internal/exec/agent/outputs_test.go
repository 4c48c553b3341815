package agent

import (
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

func TestOnlySmallSegmentsThatReducersKeepInMemoryAreBundled(t *testing.T) {
	const memory = 232 << 20
	for name, c := range map[string]struct {
		maps, reducers            int
		emitted, combined, stored int64
		want                      bool
	}{
		"tiny segments":                {2000, 500, 220e3, 0, 230e3, true},
		"no records":                   {2000, 500, 0, 0, 0, true},
		"a combiner leaves little":     {2000, 500, 30e6, 1e6, 230e3, true},
		"few reducers":                 {2000, 2, 1000, 0, 1000, false},
		"a sort of 20 GB":              {600, 100, 32e6, 0, 32e6, false},
		"a share that goes to disk":    {100_000, 500, 2e6, 0, 2e6, false},
		"one that does once it swells": {10_000, 500, 30e6, 0, 2e6, false},
	} {
		counters := spec.Counters{spec.MapOutputBytes: c.emitted, spec.CombineInputRecords: c.combined, spec.MapOutputMaterializedBytes: c.stored}
		if size := bundledSize(spec.Assignment{Maps: c.maps, Reducers: c.reducers}, counters, memory); size > 0 != c.want {
			t.Errorf("%s: %d", name, size)
		}
	}
}
