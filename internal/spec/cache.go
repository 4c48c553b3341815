package spec

import (
	"fmt"
	"io/fs"
)

// Cache says where a job keeps finished work, and looks for that of earlier jobs.
type Cache struct {
	Dir string `json:"dir"`
	// DependsOn lists the files, folders and globs that the job's code reads on its own.
	DependsOn []string `json:"depends_on,omitempty"`
	// Inspect is for explain: the job writes nothing to the cache, and fails at the first task that has work to do.
	Inspect bool `json:"inspect,omitempty"`
}

// StepCache is what a step's plan task has decided about the cache. It reaches the step's other tasks in the job's description.
type StepCache struct {
	// Result and Ranges name the cache's entries for the whole step, and for the key ranges of its reducers.
	Result string `json:"result,omitempty"`
	Ranges string `json:"ranges,omitempty"`
	// Release identifies the program that made the plan, and Dependencies the files of Cache.DependsOn at that time.
	Release      string `json:"release,omitempty"`
	Dependencies string `json:"dependencies,omitempty"`
	// Binary identifies the file of that program, so that workers which run from the same file need not read it.
	Binary string `json:"binary,omitempty"`
	// Scripts holds, by path, a digest of each script that the commands run and the job does not ship.
	Scripts map[string]string `json:"scripts,omitempty"`
	// MapLacks and ReduceLacks name the shipped files that are not in those tasks' fingerprints, and so not in their working folders.
	MapLacks    []string `json:"map_lacks,omitempty"`
	ReduceLacks []string `json:"reduce_lacks,omitempty"`
	// Allowed holds the permissions that new entries may have.
	Allowed fs.FileMode `json:"allowed,omitempty"`
	// Unreadable is set when the step starts again because its result could not be read from the cache.
	Unreadable bool `json:"unreadable,omitempty"`
}

// NothingChanged is the CacheNote of a step that has the same fingerprint as in its last run.
const NothingChanged = "nothing changed since the last run"

// CacheUse tells the user what the step took from the cache, and why not more. It is empty if the job has no cache.
func (s StepStatus) CacheUse() string {
	switch cached := s.Counters[CachedMaps]; {
	case s.CacheNote == "":
		return ""
	case s.Cached:
		return "the whole step reused"
	case cached == int64(s.Maps.Total):
		return "every map reused; " + s.CacheNote
	case s.CacheNote == NothingChanged:
		return fmt.Sprintf("%d of %d maps reused; %s, but the cache lacks the rest", cached, s.Maps.Total, s.CacheNote)
	default:
		return fmt.Sprintf("%d of %d maps reused; %s", cached, s.Maps.Total, s.CacheNote)
	}
}
