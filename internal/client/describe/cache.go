package describe

import (
	"errors"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
)

// cacheFlag is --cache. It refuses an empty value, which would turn the cache off unnoticed.
type cacheFlag struct{ flags *Flags }

func (c cacheFlag) String() string { return c.flags.cache }
func (c cacheFlag) Type() string   { return "string" }

func (c cacheFlag) Set(dir string) error {
	if c.flags.cache = dir; dir == "" {
		return errors.New("--cache is empty: is a shell variable not set?")
	}
	return nil
}

// fillCache completes what a job file may have said about the cache. Without a folder, the dependencies have no effect.
func (f *Flags) fillCache(d *Draft) (err error) {
	var cache spec.Cache
	if d.Job.Cache != nil {
		cache = *d.Job.Cache
	}
	if f.cache != "" {
		if cache.Dir, err = store.Resolve(f.cache); err != nil {
			return err
		}
	}
	for _, written := range f.dependsOn {
		path, err := store.Resolve(written)
		if err != nil {
			return err
		}
		cache.DependsOn = append(cache.DependsOn, path)
	}
	if d.Job.Cache = &cache; cache.Dir == "" {
		d.Job.Cache = nil
	}
	return nil
}
