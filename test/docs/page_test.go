package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

// page is a Markdown file, cut into its prose and its fenced blocks.
type page struct {
	path     string
	headings []string
	prose    string
	blocks   []block
}

type block struct {
	line           int
	language, text string
	heading, intro string // of its section, and the paragraph right before it
}

var heading = regexp.MustCompile(`^#{1,6} +(.*\S)`)

func readPage(t *testing.T, name string) page {
	p := parsePage(read(t, name))
	p.path = name
	return p
}

// read takes a path from the repository's top.
func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(clustertest.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func parsePage(text string) (p page) {
	var current block
	fenced, afterBlank := false, false
	for i, line := range strings.Split(text, "\n") {
		language, isFence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case isFence && fenced:
			p.blocks = append(p.blocks, current)
			current, fenced = block{heading: current.heading}, false
		case isFence:
			current.line, current.language, fenced = i+1, language, true
		case fenced:
			current.text += line + "\n"
		case line != "":
			if title := heading.FindStringSubmatch(line); title != nil {
				current.heading, p.headings = title[1], append(p.headings, title[1])
			}
			if afterBlank {
				current.intro = ""
			}
			current.intro += line + "\n"
			p.prose += line + "\n"
		}
		afterBlank = line == ""
	}
	return p
}

var (
	codeSpan = regexp.MustCompile("`[^`\n]*`")
	link     = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)`)
)

func links(prose string) (targets []string) {
	for _, found := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose, "code"), -1) {
		targets = append(targets, found[1])
	}
	return targets
}
