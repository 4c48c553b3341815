package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	repository := os.DirFS(clustertest.Root())
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", ".local-cluster", "bin", "dist"}, name) {
			return fs.SkipDir
		}
		if path.Ext(name) == ".md" {
			for _, target := range brokenLinks(repository, name, read(t, name)) {
				t.Errorf("%s: the link to %s leads nowhere", name, target)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheREADMEAndTheIndexListEveryPage(t *testing.T) {
	top, _ := fs.Glob(os.DirFS(clustertest.Root()), "docs/*.md")
	nested, _ := fs.Glob(os.DirFS(clustertest.Root()), "docs/*/*.md")
	for _, index := range []string{"README.md", "docs/README.md"} {
		listed := []string{index}
		for _, target := range links(readPage(t, index).prose) {
			listed = append(listed, path.Join(path.Dir(index), target))
		}
		for _, name := range slices.Concat(top, nested, []string{"CONTRIBUTING.md"}) {
			if !slices.Contains(listed, name) {
				t.Errorf("%s does not link to %s", index, name)
			}
		}
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	const text = "# Top\n[a](b.md#the--d-flag-s3) [b](#top) [c](../x/) [d](https://example.com) [e](b.md#twice-1) `f[T](x)`\n" +
		"[g](gone.md) [h](b.md#in-a-block) ![i](#none)\n"
	files := fstest.MapFS{
		"docs/a.md": {Data: []byte(text)}, "x/y": {},
		"docs/b.md": {Data: []byte("## The `-D` flag, S3\n# Twice\n# Twice\n```sh\n# In a block\n```\n")},
	}
	if got, want := brokenLinks(files, "docs/a.md", text), []string{"gone.md", "b.md#in-a-block", "#none"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// brokenLinks leaves other sites alone, since tests use no network.
func brokenLinks(files fs.FS, name, text string) []string {
	return slices.DeleteFunc(links(parsePage(text).prose), func(target string) bool {
		if strings.Contains(target, "://") {
			return true
		}
		file, anchor, _ := strings.Cut(target, "#")
		if file == "" {
			file = path.Base(name)
		}
		file = path.Join(path.Dir(name), file)
		if anchor == "" {
			_, err := fs.Stat(files, file)
			return err == nil
		}
		content, _ := fs.ReadFile(files, file)
		return slices.Contains(anchors(parsePage(string(content))), anchor)
	})
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// anchors names the headings as GitHub does.
func anchors(p page) (names []string) {
	seen := map[string]int{}
	for _, title := range p.headings {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}
