package fs

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/sys/printable"
)

func orWorkingFolder(operands []string) []string {
	if len(operands) == 0 {
		return []string{"."}
	}
	return operands
}

// listing is the state of -ls. Its columns only ever widen, as Hadoop's do.
type listing struct {
	*shell
	ownerWidth, groupWidth, sizeWidth int
	owners                            map[[2]uint32][2]string
	now                               time.Time
}

// modified returns an item's modification time. A folder in S3 has none, and gets the current time, so that a script which deletes old
// entries leaves it alone.
func (l *listing) modified(it item) time.Time { return cmp.Or(it.Modified, l.now) }

func (s *shell) ls(operands []string) {
	l := &listing{shell: s, sizeWidth: 10, owners: map[[2]uint32][2]string{}, now: time.Now()}
	s.each(s.globAll(orWorkingFolder(operands), s.Locate), func(it item) error {
		if it.Dir && !s.flags["-d"] {
			return l.folder(it)
		}
		l.print([]item{it})
		return nil
	})
}

func (l *listing) folder(dir item) error {
	items, err := l.children(dir)
	if err != nil {
		return err
	}
	if len(items) > 0 && !l.flags["-R"] && !l.flags["-C"] {
		fmt.Fprintf(l.Stdout, "Found %d items\n", len(items))
	}
	switch {
	case l.flags["-t"]:
		slices.SortStableFunc(items, func(a, b item) int { return l.modified(b).Compare(l.modified(a)) })
	case l.flags["-S"]:
		slices.SortStableFunc(items, func(a, b item) int { return cmp.Compare(b.Size, a.Size) })
	}
	if l.flags["-r"] {
		slices.Reverse(items)
	}
	l.print(items)
	return nil
}

func (l *listing) print(items []item) {
	attributes := make([]attributes, len(items))
	for i, it := range items {
		attributes[i] = l.attributesOf(it)
		l.ownerWidth = max(l.ownerWidth, len(attributes[i].owner))
		l.groupWidth = max(l.groupWidth, len(attributes[i].group))
		l.sizeWidth = max(l.sizeWidth, len(l.size(it.Size)))
	}
	for i, it := range items {
		if a := attributes[i]; l.flags["-C"] {
			fmt.Fprintln(l.Stdout, printable.Line(it.shown))
		} else {
			fmt.Fprintf(l.Stdout, "%s %3s %-*s %-*s %*s %s %s\n", a.mode, a.copies, l.ownerWidth, a.owner, l.groupWidth, a.group,
				l.sizeWidth, l.size(it.Size), l.modified(it).Local().Format("2006-01-02 15:04"), printable.Line(it.shown))
		}
		// Do not descend into links, which may form a cycle.
		if it.Dir && !it.Link && l.flags["-R"] && !l.flags["-d"] && l.ctx.Err() == nil {
			l.report(l.folder(it))
		}
	}
}

type attributes struct{ mode, copies, owner, group string }

// attributesOf returns the mode, owner and group of a local path. For other stores it fills those columns with dashes.
func (l *listing) attributesOf(it item) attributes {
	kind, a := "-", attributes{mode: "---------", copies: "1", owner: "-", group: "-"}
	if it.Dir {
		kind, a.copies = "d", "-"
	}
	if store.IsPlain(it.Path) {
		if info, err := os.Stat(it.Path); err == nil {
			a.mode = info.Mode().Perm().String()[1:]
			a.owner, a.group = l.ownerOf(info.Sys().(*syscall.Stat_t))
		}
	}
	a.mode = kind + a.mode
	return a
}

func (l *listing) ownerOf(stat *syscall.Stat_t) (owner, group string) {
	ids := [2]uint32{stat.Uid, stat.Gid}
	names, known := l.owners[ids]
	if !known {
		names = [2]string{fmt.Sprint(stat.Uid), fmt.Sprint(stat.Gid)}
		if account, err := user.LookupId(names[0]); err == nil {
			names[0] = account.Username
		}
		if group, err := user.LookupGroupId(names[1]); err == nil {
			names[1] = group.Name
		}
		l.owners[ids] = names
	}
	return names[0], names[1]
}

// size writes a number of bytes, with -h as 1.5 K or 64 M.
func (s *shell) size(n int64) string {
	if !s.flags["-h"] || n < 1<<10 {
		return strconv.FormatInt(n, 10)
	}
	for unit, prefixes := int64(1<<10), "KMGTPE"; ; unit, prefixes = unit<<10, prefixes[1:] {
		switch units := float64(n) / float64(unit); {
		case units >= 1023.95:
		case n%unit == 0:
			return fmt.Sprintf("%d %c", n/unit, prefixes[0])
		default:
			return fmt.Sprintf("%.1f %c", units, prefixes[0])
		}
	}
}

// du prints each size twice. Hadoop's second column is the size of all replicas, which we take to be one.
func (s *shell) du(operands []string) {
	var sizes, paths []string
	width := 0
	measure := func(it item) error {
		n, err := s.totalSize(it)
		if err == nil {
			sizes, paths = append(sizes, s.size(n)), append(paths, it.shown)
			width = max(width, len(s.size(n)))
		}
		return err
	}
	s.each(s.globAll(orWorkingFolder(operands), s.Locate), func(it item) error {
		it.Link = false
		if !it.Dir || s.flags["-s"] {
			return measure(it)
		}
		items, err := s.children(it)
		s.each(items, measure)
		return err
	})
	for i, size := range sizes {
		fmt.Fprintln(s.Stdout, strings.Repeat(fmt.Sprintf("%-*s  ", width, size), 2)+printable.Line(paths[i]))
	}
}

func (s *shell) totalSize(top item) (total int64, err error) {
	err = s.walk(top, func(it item) error {
		if it.isLeaf() {
			total += it.Size
		}
		return nil
	})
	return total, err
}
