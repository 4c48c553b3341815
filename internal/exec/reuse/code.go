package reuse

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/shuffled/shuffled/internal/exec/children"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// codeFingerprint covers the code of some of a step's tasks, and the files and variables that this code uses.
//
// A job's files are shipped for all its steps, yet mending one command's script must not cost the work of the others. So a file is
// left out if another command names it, and nothing that these tasks have does. Their working folders then lack the file, so code that
// uses it in a way that is not seen here fails, and does not leave a result that a change of the file would make stale.
func (p *Planner) codeFingerprint(code task.Code, readsOnlyRecords bool) (f fingerprint, lacks []string) {
	f = fingerprint{}
	for name, value := range code {
		f.add(name, value)
	}
	if readsOnlyRecords {
		return f, nil
	}
	for name, value := range p.Params {
		f.add("the parameter "+name, value)
	}
	var used, named mentions
	used.addCommands(stringsIn([]any{code, p.Params, p.Job.Env}))
	for _, script := range used.scripts() {
		p.Decided.Scripts[script] = contentOf(script)
		f.add("the script "+script, p.Decided.Scripts[script])
		used.addScript(script)
	}
	for _, step := range p.Job.Steps {
		named.addCommands(stringsInJSON(step.Program.Config))
	}
	isGoJob := p.Step.Program.Builtin == "" || code == nil // Its code cannot be searched for names.
	left := slices.Clone(p.Job.Files)
	for {
		at := slices.IndexFunc(left, func(file spec.File) bool { return isGoJob || !named.words[file.Name] || used.mayMean(file.Name) })
		if at < 0 {
			break
		}
		if left[at].Name != p.code.Reuse.Described {
			f.add("the shipped file "+left[at].Name, left[at])
		}
		used.addScript(filepath.Join(p.blobs, string(left[at].Blob)))
		left = slices.Delete(left, at, at+1)
	}
	for _, file := range left {
		lacks = append(lacks, file.Name)
	}
	for _, entry := range children.PublicEnviron() {
		name, value, _ := strings.Cut(entry, "=")
		isLocale := name == "LANG" || name == "TZ" || strings.HasPrefix(name, "LC_")
		if (isLocale || used.words[name]) && !slices.Contains([]string{"_", "PWD", "OLDPWD"}, name) {
			f.add("the variable "+name, value)
		}
	}
	return f, lacks
}

func stringsInJSON(text []byte) []string {
	var value any
	_ = json.Unmarshal(text, &value) // A step without a configuration has no strings.
	return stringsIn(value)
}

// mentions holds the words by which commands and scripts may refer to files and variables.
type mentions struct {
	words map[string]bool
	// patterns are the words with a wildcard, modules the words in lines that import something, and paths the absolute paths in commands.
	patterns, modules, paths []string
}

// importWords load a module by its name without a suffix, in one language or another.
var importWords = []string{"import", "from", "__import__", "require", "require_relative", "include", "use", "load", "source", "-m"}

func wordsOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune("_.*?/-", r)
	})
}

func (m *mentions) addLine(line string, isCommand bool) {
	if m.words == nil {
		m.words = map[string]bool{}
	}
	words := wordsOf(line)
	imports := slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains(importWords, word) || strings.HasSuffix(word, "import_module")
	})
	for _, word := range words {
		if isCommand && path.IsAbs(word) {
			m.paths = append(m.paths, word)
		}
		for name := range strings.SplitSeq(word, "/") {
			// In a script, a lone * is more likely a product than a pattern.
			if !m.words[name] && strings.ContainsAny(name, "*?") && (isCommand || strings.Contains(name, ".")) {
				m.patterns = append(m.patterns, name)
			}
			m.words[name] = true
			for piece := range strings.FieldsFuncSeq(name, func(r rune) bool { return strings.ContainsRune(".-*?", r) }) {
				if m.words[piece] = true; imports {
					m.modules = append(m.modules, piece, name)
				}
			}
		}
	}
}

func (m *mentions) addCommands(commands []string) {
	for _, command := range commands {
		m.addLine(command, true)
	}
}

// maxScript is the size above which a shipped file is taken for data, and is not searched for the names of others.
const maxScript = 1 << 20

// addScript adds the words of a file, except those in lines of comment.
func (m *mentions) addScript(path string) {
	if info, err := os.Stat(path); err != nil || info.Size() > maxScript {
		return
	}
	text, _ := os.ReadFile(path) // The tasks report a file that cannot be read.
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "//") {
			m.addLine(line, false)
		}
	}
}

// mayMean reports whether any of the words may refer to a file.
func (m *mentions) mayMean(file string) bool {
	return m.words[file] || slices.Contains(m.modules, strings.TrimSuffix(file, path.Ext(file))) ||
		slices.ContainsFunc(m.patterns, func(pattern string) bool { matches, _ := path.Match(pattern, file); return matches })
}

// scripts returns the programs that commands name by their absolute paths, and so need not ship. They are code, unlike the other
// files that a command names, which it may be writing.
func (m *mentions) scripts() []string {
	return slices.DeleteFunc(slices.Clone(m.paths), func(name string) bool {
		info, err := os.Stat(name)
		isSource := slices.Contains([]string{".py", ".sh", ".awk", ".pl", ".rb", ".js", ".R", ".jar", ".jq", ".sed"}, path.Ext(name))
		return err != nil || !info.Mode().IsRegular() || !isSource && !startsLikeProgram(name)
	})
}

func startsLikeProgram(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	var start [4]byte
	_, _ = file.Read(start[:]) // A shorter file matches nothing.
	return string(start[:2]) == "#!" || string(start[:]) == "\x7fELF"
}

// contentOf returns a hash of a local file, or "" if it cannot be read.
func contentOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}
