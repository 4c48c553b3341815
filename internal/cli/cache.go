package cli

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/data/cache"
	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

func newCache() *cobra.Command {
	command := group(&cobra.Command{
		Use:   "cache COMMAND",
		Short: "List and prune the folder of --cache",
		Example: `  shuffled cache list .cache
  shuffled cache prune .cache --older-than 7d --max-size 20GiB`,
	})
	command.AddCommand(newCacheList(), newCachePrune())
	return command
}

// cachedStep is a row of `cache list`.
type cachedStep struct {
	cache.Label
	Maps     int       `json:"maps"`
	Results  int       `json:"results"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"last_used"`
}

func newCacheList() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "list DIR",
		Short: "Show what each job's steps keep in a cache",
		Args:  exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withCache(cmd, args[0], func(ctx context.Context, folder *cache.Folder) error {
				steps, err := cachedSteps(ctx, folder)
				if err != nil {
					return err
				} else if asJSON {
					return printJSON(steps)
				}
				table := newTable("JOB", "STEP", "MAPS", "RESULTS", "SIZE", "LAST USED")
				for _, s := range steps {
					table.row(s.Job, s.Step, strconv.Itoa(s.Maps), strconv.Itoa(s.Results), spec.Size(s.Bytes).String(), s.LastUsed.Local().Format(time.DateTime))
				}
				return table.print()
			})
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// cachedSteps adds up the entries by job and step, with the most recently used first. Those that cannot be read share a row without names.
func cachedSteps(ctx context.Context, folder *cache.Folder) ([]*cachedStep, error) {
	entries, err := folder.List(ctx)
	if err != nil {
		return nil, err
	}
	labels, indexes := make([]cache.Label, len(entries)), make([]int, len(entries))
	for i := range indexes {
		indexes[i] = i
	}
	err = store.ForEach(indexes, func(i int) error {
		labels[i], _ = folder.LabelOf(ctx, entries[i])
		return ctx.Err()
	})
	steps, byLabel := []*cachedStep{}, map[cache.Label]*cachedStep{}
	for i, entry := range entries {
		step := byLabel[labels[i]]
		if step == nil {
			step = &cachedStep{Label: labels[i], LastUsed: entry.Modified}
			steps, byLabel[labels[i]] = append(steps, step), step
		}
		switch step.Bytes += entry.Size; {
		case entry.Unfinished:
		case entry.Kind == cache.Maps:
			step.Maps++
		case entry.Kind == cache.Steps:
			step.Results++
		}
	}
	return steps, err
}

func newCachePrune() *cobra.Command {
	var before time.Time
	maxSize := spec.Size(math.MaxInt64)
	command := &cobra.Command{
		Use:   "prune DIR [--older-than AGE] [--max-size SIZE]",
		Short: "Remove a cache's least recently used entries",
		Long:  "Remove a cache's least recently used entries. Jobs may be running: one that loses an entry does that work again.",
		Args:  exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("older-than") && !cmd.Flags().Changed("max-size") {
				return refuse("say what to remove, as in --older-than 7d or --max-size 20GiB; --max-size 0 removes every entry")
			}
			return withCache(cmd, args[0], func(ctx context.Context, folder *cache.Folder) error {
				removed, kept, err := folder.Prune(ctx, before, int64(maxSize))
				if err == nil {
					_, err = fmt.Printf("Removed %s, and kept %s.\n", describeEntries(removed), describeEntries(kept))
				}
				return err
			})
		},
	}
	command.Flags().Func("older-than", "remove the entries that no job has used for `AGE`, such as 12h or 7d", func(text string) error {
		age, err := time.ParseDuration(strings.Replace(text, "d", "h", 1))
		if strings.HasSuffix(text, "d") {
			age *= 24
		}
		if before = time.Now().Add(-age); err != nil || age < 0 || strings.Contains(strings.TrimSuffix(text, "d"), "d") {
			return fmt.Errorf("%q is not an age: write it like 90m, 12h or 7d", text)
		}
		return nil
	})
	command.Flags().Func("max-size", "then remove the least recently used until the rest take at most `SIZE`", maxSize.Set)
	return command
}

func describeEntries(entries []cache.Entry) string {
	var size int64
	for _, entry := range entries {
		size += entry.Size
	}
	return fmt.Sprintf("%s (%v)", printable.Count(len(entries), "file"), spec.Size(size))
}

// withCache calls use with the cache that the user has named, which must exist.
func withCache(cmd *cobra.Command, written string, use func(context.Context, *cache.Folder) error) error {
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	dir, err := store.Resolve(written)
	if err != nil {
		return err
	}
	stores, err := clientStores(cmd.Context(), config, []string{dir}, nil)
	if err != nil {
		return err
	}
	defer stores.Close()
	if _, err := stores.Stat(cmd.Context(), dir); store.IsMissing(err) {
		return refuse("there is no cache at %s", written)
	}
	return use(cmd.Context(), &cache.Folder{Stores: stores, Dir: dir})
}
