package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	globCharacters = `*?[{\`
	// maxAlternatives limits the patterns that one glob's braces stand for, since each pair of braces multiplies their number.
	maxAlternatives = 10_000
)

func isPattern(path string) bool { return strings.ContainsAny(path, globCharacters) }

// Glob returns the files and folders that match a pattern, sorted by path. It is no error if nothing matches. A path that exists is
// taken literally, and so is a leading folder that exists. A wildcard matches hidden names in the pattern's last element. In the other
// elements it does so only if the element itself starts with _ or a dot.
func (c *Client) Glob(ctx context.Context, pattern string) ([]File, error) {
	return globber{Client: c}.sorted(ctx, pattern)
}

// globber is a client that matches patterns.
type globber struct {
	*Client
	// entersHidden lets a wildcard match hidden folders in any element.
	entersHidden bool
	// left collects the folders that a wildcard matched but did not enter. It may be nil.
	left *leftOut
	// links collects the links to folders that a wildcard has entered. It may be nil.
	links map[string]bool
}

func (c globber) sorted(ctx context.Context, pattern string) ([]File, error) {
	matches, err := c.glob(ctx, pattern)
	slices.SortFunc(matches, byPath)
	return slices.CompactFunc(matches, func(a, b File) bool { return a.Path == b.Path && a.Dir == b.Dir }), err
}

func (c globber) glob(ctx context.Context, pattern string) ([]File, error) {
	if root, within := SplitRoot(pattern); root == everyNode {
		return c.globEveryNode(ctx, within)
	}
	if file, ok, err := c.Exists(ctx, pattern); ok || err != nil {
		return found(file, ok), err
	}
	if !isPattern(pattern) {
		return nil, nil
	}
	base, err := c.literalStart(ctx, pattern)
	if err != nil {
		return nil, err
	}
	rest := strings.TrimPrefix(pattern[len(base):], "/")
	alternatives, ok := expandBraces(rest)
	if !doublestar.ValidatePattern(rest) {
		return nil, spec.Failf(spec.CauseRequest, "%s is neither a file nor a valid pattern: a [ or { is not closed", pattern)
	} else if !ok {
		return nil, spec.Failf(spec.CauseRequest, "the braces in %s spell more than the limit of %d patterns", pattern, maxAlternatives)
	}
	matches := newListing(ctx, "")
	for i := 0; i < len(alternatives) && err == nil; i++ {
		err = c.match(ctx, matches, base, strings.FieldsFunc(alternatives[i], func(r rune) bool { return r == '/' }))
	}
	return matches.result(err)
}

func (c *Client) Exists(ctx context.Context, path string) (File, bool, error) {
	file, err := c.Stat(ctx, path)
	if IsMissing(err) || errors.Is(err, syscall.ENAMETOOLONG) {
		return File{}, false, nil
	}
	return file, err == nil, err
}

func found(file File, ok bool) []File {
	if !ok {
		return nil
	}
	return []File{file}
}

// literalStart returns the longest leading folder of a pattern that is to be taken literally, because it has no wildcard or because it
// exists.
func (c *Client) literalStart(ctx context.Context, pattern string) (string, error) {
	for dir := Dir(pattern); ; dir = Dir(dir) {
		if _, within := SplitRoot(dir); !isPattern(within) {
			return dir, nil
		}
		if _, ok, err := c.Exists(ctx, dir); ok || err != nil {
			return dir, err
		}
	}
}

// match adds what the pattern's elements match below dir.
func (c globber) match(ctx context.Context, matches *listing, dir string, elements []string) error {
	for len(elements) > 0 && !isPattern(elements[0]) {
		dir, elements = Join(dir, elements[0]), elements[1:]
	}
	if len(elements) == 0 {
		file, ok, err := c.Exists(ctx, dir)
		if ok {
			matches.add(file)
		}
		return err
	}
	element, rest := elements[0], elements[1:]
	if element == "**" {
		return c.matchAnyDepth(ctx, matches, dir, elements)
	}
	entries, err := c.listPrefix(ctx, dir, element[:strings.IndexAny(element, globCharacters)])
	if err != nil {
		return IgnoreMissing(err)
	}
	for _, entry := range entries {
		name := Base(entry.Path)
		switch {
		case !doublestar.MatchUnvalidated(element, name):
		case len(rest) == 0:
			matches.add(entry)
		case entry.Dir && (!IsHidden(name) || IsHidden(element) || c.entersHidden):
			if entry.Link && c.links != nil {
				c.links[entry.Path] = true
			}
			if err := c.match(ctx, matches, entry.Path, rest); err != nil {
				return err
			}
		case entry.Dir:
			c.left.add(entry.Path)
		}
	}
	return nil
}

// matchAnyDepth matches elements that start with **. A last ** matches files only. Like a shell, it does not
// follow links to folders, which could lead in a circle.
func (c globber) matchAnyDepth(ctx context.Context, matches *listing, dir string, elements []string) error {
	entries, err := c.List(ctx, dir)
	if err != nil {
		return IgnoreMissing(err)
	}
	if len(elements) > 1 {
		if err := c.match(ctx, matches, dir, elements[1:]); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		switch {
		case !entry.Dir && len(elements) == 1:
			matches.add(entry)
		case entry.Dir && !entry.Link && !IsHidden(Base(entry.Path)):
			if err := c.matchAnyDepth(ctx, matches, entry.Path, elements); err != nil {
				return err
			}
		case entry.Dir:
			c.left.add(entry.Path)
		}
	}
	return nil
}

// expandBraces returns the patterns that {a,b} stands for. Braces may nest, and may hold slashes. It reports false if there are more
// than maxAlternatives.
func expandBraces(pattern string) ([]string, bool) {
	var plain []string
	for todo := []string{pattern}; len(todo) > 0; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		cuts := firstBraces(next)
		if cuts == nil {
			plain = append(plain, next)
		}
		for i := 1; i < len(cuts); i++ {
			todo = append(todo, next[:cuts[0]]+next[cuts[i-1]+1:cuts[i]]+next[cuts[len(cuts)-1]+1:])
		}
		if len(plain)+len(todo) > maxAlternatives {
			return nil, false
		}
	}
	return plain, true
}

// firstBraces returns the positions of the first {, its own commas and its }, or nil.
func firstBraces(pattern string) []int {
	var cuts []int
	depth, inClass := 0, false
	for i := 0; i < len(pattern); i++ {
		switch b := pattern[i]; {
		case b == '\\':
			i++
		case b == '[' || inClass:
			inClass = b != ']'
		case b == '{' && depth == 0, b == ',' && depth == 1:
			cuts, depth = append(cuts, i), 1
		case b == '{':
			depth++
		case b == '}' && depth == 1:
			return append(cuts, i)
		case b == '}' && depth > 1:
			depth--
		}
	}
	return nil
}
