package docs

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var saveAs = regexp.MustCompile("Save this as `([^`]+)`:\n$")

// follow does what a page says, section by section. adapt fits its commands and their output to this machine.
func (s *shell) follow(t *testing.T, p page, adapt func(string) string) {
	for blocks := p.blocks; len(blocks) > 0; {
		end := slices.IndexFunc(append(slices.Clone(blocks), block{}), func(b block) bool { return b.heading != blocks[0].heading })
		section := blocks[:end]
		if !t.Run(section[0].heading, func(t *testing.T) { s.followSection(t, p.path, section, adapt) }) {
			t.FailNow()
		}
		blocks = blocks[end:]
	}
}

func (s *shell) followSection(t *testing.T, name string, blocks []block, adapt func(string) string) {
	for i := 0; i < len(blocks); i++ {
		b := blocks[i]
		if b.language == "python" && exec.Command("python3", "-c", "").Run() != nil {
			t.Skip("skipped: needs python3")
		}
		var err error
		switch file := saveAs.FindStringSubmatch(b.intro); {
		case file != nil:
			s.run(t, fmt.Sprintf("cat >%s <<'END OF FILE'\n%sEND OF FILE", file[1], b.text))
		case b.language == "sh":
			shown := ""
			if i+1 < len(blocks) && blocks[i+1].language == "text" {
				i++
				shown = adapt(blocks[i].text)
			}
			err = s.typeBlock(t, adapt(b.text), shown, strings.Contains(b.intro, "Repeat this until"))
		default:
			err = s.checkExcerpt(t, name, b)
		}
		if err != nil {
			t.Fatalf("%s:%d: %v", name, b.line, err)
		}
	}
}

func (s *shell) typeBlock(t *testing.T, commands, shown string, repeat bool) error {
	for deadline := time.Now().Add(patience / 5); ; time.Sleep(200 * time.Millisecond) {
		stdout, stderr, err := s.try(t, commands)
		switch {
		case err == nil && (shown == "" || shows(shown, stdout, stderr)):
			return nil
		case repeat && time.Now().Before(deadline):
		case err != nil:
			return fmt.Errorf("%w:\n%s%s", err, stdout, stderr)
		default:
			return fmt.Errorf("the page shows:\n%sbut the commands print:\n%s%s", shown, stdout, stderr)
		}
	}
}

// shows wants all of stdout, and then any lines of stderr, where a slow run also reports its progress.
// Runs of spaces count as one, and … stands for any text within a line.
func shows(shown, stdout, stderr string) bool {
	spaces := regexp.MustCompile(` +`)
	results, log := slices.Collect(strings.Lines(stdout)), slices.Collect(strings.Lines(stderr))
	for line := range strings.Lines(shown) {
		pattern := strings.ReplaceAll(spaces.ReplaceAllString(regexp.QuoteMeta(line), " +"), "…", ".*")
		matches := regexp.MustCompile(`\A` + pattern + `\z`).MatchString
		if len(results) > 0 {
			if !matches(results[0]) {
				return false
			}
			results = results[1:]
		} else if at := slices.IndexFunc(log, matches); at >= 0 {
			log = log[at+1:]
		} else {
			return false
		}
	}
	return len(results) == 0
}

func TestOnlyTheShownOutputPasses(t *testing.T) {
	const shown = "a\t1\nb  2\ndone in …\n"
	for printed, want := range map[string]bool{
		"a\t1\nb 2\n|working\ndone in 3s\n": true,
		"a\t1\nb 3\n|done in 3s\n":          false,
		"a 1\nb 2\n|done in 3s\n":           false,
		"a\t1\n|done in 3s\n":               false,
		"a\t1\nb 2\nc\n|done in 3s\n":       false,
		"a\t1\nb 2\ndone in 3s\nc\n|":       false,
		"a\t1\nb 2\n|":                      false,
	} {
		if stdout, stderr, _ := strings.Cut(printed, "|"); shows(shown, stdout, stderr) != want {
			t.Errorf("%q: want %v", printed, want)
		}
	}
}

func TestAnyFailingCommandFailsItsBlock(t *testing.T) {
	s := newShell(t)
	for _, commands := range []string{"false\ntrue", "true\nfalse", "false | cat", "if"} {
		if _, _, err := s.try(t, commands); err == nil {
			t.Errorf("%q passed", commands)
		}
	}
	s.run(t, "true")
}

// checkExcerpt finds each paragraph of the code in the linked files, and compiles Go as it stands on the page.
func (s *shell) checkExcerpt(t *testing.T, name string, b block) error {
	var sources string
	for _, target := range links(b.intro) {
		sources += read(t, path.Join(path.Dir(name), target))
	}
	for paragraph := range strings.SplitSeq(b.text, "\n\n") {
		if !strings.Contains(sources, paragraph) {
			return fmt.Errorf("this is in none of the files %q:\n%s", links(b.intro), paragraph)
		}
	}
	if b.language != "go" {
		return nil
	}
	code := b.text
	if !strings.HasPrefix(code, "package ") {
		imports := regexp.MustCompile(`(?m)^(?:import |\t)"[^"]+"$`).FindAllString(sources, -1)
		imports = strings.Fields(strings.ReplaceAll(strings.Join(imports, " "), "import ", ""))
		slices.Sort(imports)
		code = "package excerpt\nimport (" + strings.Join(slices.Compact(imports), ";") + ")\n" + code
	}
	file := filepath.Join(t.TempDir(), "excerpt.go")
	write(t, file, code)
	return s.typeBlock(t, "go list -export '"+file+"'", "", false) // It compiles, and saves the linking.
}
