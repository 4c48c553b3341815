package reuse

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/shuffled/shuffled/internal/exec/children"
	"github.com/shuffled/shuffled/internal/exec/task"
	"github.com/shuffled/shuffled/internal/spec"
)

// codeFingerprint covers the code of some of a step's tasks, and the files and variables that this code uses.
//
// A job's files are shipped for all its steps, yet mending one command's script must not cost the work of the others. So a script is
// left out if another command names it, and nothing that these tasks have does. Their working folders then lack it, so code that runs it
// in a way that is not seen here fails, and cannot go stale. Data is never left out, since code often takes a missing file for empty.
func (p *Planner) codeFingerprint(code task.Code, readsOnlyRecords, ofMaps bool) (f fingerprint, lacks []string) {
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
	inherited := map[string]string{}
	for _, entry := range children.PublicEnviron() {
		name, value, _ := strings.Cut(entry, "=")
		inherited[name] = value
	}
	commands := stringsIn([]any{code, p.Params, p.Job.Env})
	used.addCommands(commands)
	for _, script := range p.scriptsIn(commands) {
		p.Decided.Scripts[script] = contentOf(script)
		f.add("the script "+script, p.Decided.Scripts[script])
		if startOf(script) != elfMagic {
			used.addFiles(script, inherited)
		}
	}
	for _, step := range p.Job.Steps {
		named.addCommands(stringsInJSON(step.Program.Config))
	}
	isGoJob := p.Step.Program.Builtin == "" || code == nil // Its code cannot be searched for names.
	left := slices.Clone(p.Job.Files)
	for {
		at := slices.IndexFunc(left, func(file spec.File) bool {
			return isGoJob || !named.words[file.Name] || used.mayMean(file.Name) || !isProgram(filepath.Join(p.Dir, file.Name))
		})
		if at < 0 {
			break
		}
		if left[at].Name != p.code.Reuse.Described {
			f.add("the shipped file "+left[at].Name, left[at])
		}
		used.addFiles(filepath.Join(p.Dir, left[at].Name), inherited)
		left = slices.Delete(left, at, at+1)
	}
	for _, file := range left {
		lacks = append(lacks, file.Name)
	}
	for name, value := range inherited {
		isLocale := name == "LANG" || name == "TZ" || strings.HasPrefix(name, "LC_")
		if (isLocale || used.words[name]) && !slices.Contains([]string{"_", "PWD", "OLDPWD"}, name) {
			f.add("the variable "+name, value)
		}
	}
	for _, name := range []string{"SHUFFLED_TASK_ID", "SHUFFLED_TASK_INDEX", "SHUFFLED_ATTEMPT_ID", "SHUFFLED_MAPS"} {
		if ofMaps && used.words[name] {
			p.Warn("with --cache, maps are not given " + name + ": tell them apart by SHUFFLED_INPUT_FILE and SHUFFLED_INPUT_START")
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
	// patterns are the words with a wildcard, and modules the words in lines that import something.
	patterns, modules []string
	searched          int64 // bytes of files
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

// A file of up to maxScript bytes is searched for the names of files and variables. One of up to maxPickle bytes may be a Python
// function with its data, and is searched for those of variables. A larger one is taken for data. The words of at most maxScripts
// bytes are held, and the files after those are searched only for variables too.
const maxScript, maxScripts, maxPickle = 1 << 20, 8 << 20, 256 << 20

// addFiles adds the words of a file, or of all files in a folder, except those in lines of comment. It passes over what cannot be
// read, which the tasks report.
func (m *mentions) addFiles(root string, variables map[string]string) {
	root, _ = filepath.EvalSymlinks(root)
	_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		switch {
		case err != nil || !info.Mode().IsRegular() || info.Size() > maxPickle:
		case info.Size() > min(maxScript, maxScripts-m.searched):
			m.addVariables(path, variables)
		default:
			m.searched += info.Size()
			text, _ := os.ReadFile(path)
			for line := range strings.Lines(string(text)) {
				line = strings.TrimSpace(line)
				if isComment := strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//"); !isComment || !utf8.ValidString(line) {
					m.addLine(line, false)
				}
			}
		}
		return nil
	})
}

// addVariables adds those of the variables that a file names.
func (m *mentions) addVariables(path string, variables map[string]string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	const longest = 256
	var name []byte
	for in := bufio.NewReader(file); err == nil; {
		var c byte
		if c, err = in.ReadByte(); c == '_' || c-'0' < 10 || (c|0x20)-'a' < 26 {
			name = append(name[:min(len(name), longest)], c)
		} else if len(name) > 0 {
			if _, ok := variables[string(name)]; ok {
				m.addLine(string(name), false)
			}
			name = name[:0]
		}
	}
}

// mayMean reports whether any of the words may refer to a file.
func (m *mentions) mayMean(file string) bool {
	return m.words[file] || slices.Contains(m.modules, strings.TrimSuffix(file, path.Ext(file))) ||
		slices.ContainsFunc(m.patterns, func(pattern string) bool { matches, _ := path.Match(pattern, file); return matches })
}

// scriptsIn returns the programs that commands name by their absolute paths, and so need not ship. They are code, unlike the other
// files that a command names, which it may be writing.
func (p *Planner) scriptsIn(commands []string) (scripts []string) {
	config := &expand.Config{Env: expand.ListEnviron(p.Env...)}
	for _, command := range commands {
		words := append(wordsOf(command), command)
		if parsed, err := syntax.NewParser().Parse(strings.NewReader(command), ""); err == nil {
			syntax.Walk(parsed, func(node syntax.Node) bool {
				if word, ok := node.(*syntax.Word); ok {
					text, _ := expand.Literal(config, word) // A word that needs a command to run names nothing.
					words = append(words, text)
				}
				return true
			})
		}
		for _, word := range words {
			if path.IsAbs(word) && !strings.HasPrefix(word, p.Dir) && isProgram(word) && !slices.Contains(scripts, word) {
				scripts = append(scripts, word)
			}
		}
	}
	return scripts
}

// isProgram reports whether a path holds a script, a binary, or the folder of a Python step's functions.
func isProgram(name string) bool {
	if _, err := os.Stat(filepath.Join(name, "functions.pickle")); err == nil {
		return true
	}
	info, err := os.Stat(name)
	isSource := slices.Contains([]string{".py", ".sh", ".awk", ".pl", ".rb", ".js", ".R", ".jar", ".jq", ".sed"}, path.Ext(name))
	return err == nil && info.Mode().IsRegular() && (isSource || strings.HasPrefix(startOf(name), "#!") || startOf(name) == elfMagic)
}

const elfMagic = "\x7fELF"

// startOf returns the first four bytes of a file.
func startOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	var start [4]byte
	_, _ = file.Read(start[:]) // A shorter file matches nothing.
	return string(start[:])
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
