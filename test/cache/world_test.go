package cache

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A world is a folder with input, scripts and a cache, and a job to run there. All of it may be changed between runs.
type world struct {
	t       *testing.T
	dir     string
	rand    *rand.Rand
	leftOut string
	job     string
	// counts holds how often each thing that a job may depend on has been changed. The job's flags and files follow from it.
	counts map[string]int
}

func newWorld(t *testing.T, seed uint64, job string) *world {
	w := &world{t: t, dir: t.TempDir(), rand: rand.New(rand.NewPCG(seed, 0)), job: job, counts: map[string]int{}}
	for _, name := range []string{"m", "n"} {
		w.write(w.input(name), w.rows("0123456789"))
	}
	for _, name := range []string{"shipped", "helper", "reducer's script", "script", "dependency", "release", "right", "first step"} {
		w.rewrite(name)
	}
	w.write("other/table", "other\n")
	w.must(os.Symlink("tables", w.path("current")))
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

func (w *world) write(name, content string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	w.must(os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *world) inputDir() string         { return fmt.Sprint("in", w.counts["folder"]) }
func (w *world) input(name string) string { return w.inputDir() + "/" + name + ".csv" }

func (w *world) anyInput() string {
	files, _ := filepath.Glob(w.path(w.input("*")))
	return w.input(strings.TrimSuffix(filepath.Base(files[w.rand.IntN(len(files))]), ".csv"))
}

// Every input file has fileSize bytes. At the split sizes in use, a job without a cache then packs no two into one split either.
const fileSize = 100

// rows returns a file's content. The first digit of each v is one of those given.
func (w *world) rows(digits string) string {
	text := "k,v\n"
	for len(text) < fileSize {
		text += fmt.Sprintf("%c,%c%02d\n", 'a'+w.rand.IntN(4), digits[w.rand.IntN(len(digits))], w.rand.IntN(3))
	}
	return text
}

// rewrite writes the file that holds a thing's count, if it has one.
func (w *world) rewrite(thing string) {
	switch n := w.counts[thing] % 10; thing {
	case "shipped":
		w.write("map.sh", fmt.Sprintf("# Its lines go to reduce.sh.\nsh helper.sh; echo shipped %d\n", n))
	case "helper":
		w.write("helper.sh", fmt.Sprintf("echo helper %d\n", n))
	case "reducer's script":
		w.write("reduce.sh", fmt.Sprintf("cat; echo reduced %d\n", n))
	case "script":
		w.write("unshipped.sh", fmt.Sprintf("echo script %d\n", n))
	case "dependency":
		w.write("tables/table", fmt.Sprintf("dependency %d\n", n))
	case "release": // No job declares this file, which stands for what a release does differently.
		w.write("release", fmt.Sprintf("release %d\n", n))
	case "right":
		w.write("right.csv", fmt.Sprintf("k,name\na,first%d\nc,third\n", n))
	case "first step":
		w.write("two.yaml", fmt.Sprintf("steps:\n- name: one\n  mapper: tr 0 %d\n  reducers: 0\n- name: two\n  from: one\n  mapper: cut -c1-4\n  reducer: uniq -c\n", n))
	}
}

var jobNames = []string{"stream", "map-only", "spills", "two steps", "go", "wordcount", "group", "sort", "join", "distinct", "shuffle", "partition"}

// args returns the job's command line, without its output and its cache.
func (w *world) args() []string {
	pick := func(thing string, options ...string) string { return options[w.counts[thing]%len(options)] }
	numbered := func(text, thing string) string { return fmt.Sprint(text, w.counts[thing]) }
	reducers := "--reducers=" + pick("reducers", "2", "3", "1")
	mapper := []string{
		"stream", "--file=map.sh", "--file=helper.sh", "--depends-on=current",
		numbered("--env=GIVEN=", "variable"), numbered("--param=p=", "parameter"), "--mapper=" + fmt.Sprintf(
			`cat; [ ! -e %[1]s/swap ] || ln -sfn other %[1]s/current; cat %[1]s/current/table %[1]s/release; sh map.sh; sh %[1]s/unshipped.sh; `+
				`echo mapper %[2]d $GIVEN $INHERITED $SHUFFLED_PARAM_P $SHUFFLED_INPUT_FILE`, w.dir, w.counts["mapper"]),
	}
	args := map[string][]string{
		"stream": append(slices.Clone(mapper), reducers, "--file=reduce.sh", numbered("--reducer=sh reduce.sh; echo ", "reducer"),
			"--sort="+pick("order", "1", "1r")),
		"map-only": append(mapper, "--reducers=0"),
		// The combiner marks a record each time that it sees it, so the result shows whether it ran in the maps' merges.
		"spills": {
			"stream", "--mapper=seq 20000 | sed 's/.*/k\\tv/'", numbered("--combiner=sed s/v/v", "combiner") + "/", "--reducer=sort -u", reducers,
			"-Dsort.buffer=64KiB", "-Dcombine.min-spills=" + pick("setting", "1", "1000"),
		},
		"two steps": {"two.yaml", reducers},
		"go":        {reducers},
		"wordcount": {"wordcount", reducers},
		"group":     {"group", "--by=k", "--agg=" + pick("options", "sum:v,first:v,last:v", "count,median:v"), reducers},
		"sort":      {"sort", "--by=" + pick("options", "v", "v:desc", "k"), reducers},
		"join":      {"join", "--with=right.csv", "--on=k", "-Djoin.small=" + pick("options", "1MiB", "0"), reducers},
		"distinct":  {"distinct", "--by=v", "--keep=" + pick("options", "first", "last"), reducers},
		"shuffle":   {"shuffle", numbered("--seed=", "options"), "--limit=20", reducers},
		"partition": {"copy", "--partition-by=k", reducers},
	}[w.job]
	args = append(args, "--input="+w.inputDir(), "--split-size="+pick("splits", "100B", "60B"), "--part-rows="+pick("layout", "1000", "7"), "--slots=2")
	if slices.Contains([]string{"stream", "map-only", "go", "wordcount"}, w.job) {
		args = append(args, "--skip-lines="+pick("format", "0", "1"))
	}
	if w.counts["output"]%2 == 1 && w.job != "group" && w.job != "sort" {
		args = append(args, "--compress=gzip")
	}
	if w.job == "go" {
		return args
	}
	return append([]string{"run"}, args...)
}

func (w *world) command(flags ...string) *exec.Cmd {
	self, err := os.Executable()
	w.must(err)
	command := exec.Command(self, append(w.args(), append(flags, "--overwrite")...)...)
	command.Dir = w.dir
	command.Env = append(os.Environ(), roleVariable+"="+w.job, leftOutVariable+"="+w.leftOut, partsVariable+"="+w.path("parts"),
		fmt.Sprint(releaseVariable, "=", w.counts["release"]), fmt.Sprint("INHERITED=", w.counts["inherited"]), "TMPDIR="+w.dir,
		"GORACE=atexit_sleep_ms=0")
	return command
}

// files returns the contents of all files below a folder, by their paths there.
func (w *world) files(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(w.path(dir)), ".", func(name string, entry fs.DirEntry, err error) error { // A running job may remove files.
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(w.path(dir + "/" + name))
			files[name] = string(content)
		}
		return nil
	})
	return files
}

// result returns an output. A cache keeps the key ranges of an earlier run, so parts that are in one order count as their rows joined.
func (w *world) result(dir string) map[string]string {
	files := w.files(dir)
	if w.job != "group" && w.job != "sort" && w.job != "partition" {
		return files
	}
	joined := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(name, ".gz") {
			unpacked, err := exec.Command("gzip", "-dc", w.path(dir+"/"+name)).Output()
			w.must(err)
			files[name] = string(unpacked)
		}
		header, rows, _ := strings.Cut(files[name], "\n")
		joined[filepath.Dir(name)+" "+header] += rows
	}
	return joined
}

// runCached runs the job with the cache, and returns its summary.
func (w *world) runCached() (string, error) {
	summary, err := w.command("--cache=cache", "-o", "got").CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, summary)
	}
	return string(summary), err
}

// check returns an error unless the job gives the same result with the cache as without.
func (w *world) check() error {
	if output, err := w.command("-o", "want").CombinedOutput(); err != nil {
		w.t.Fatalf("%q fails without a cache: %v\n%s", w.args(), err, output)
	}
	summary, err := w.runCached()
	if got, want := w.result("got"), w.result("want"); err == nil && !maps.Equal(got, want) {
		return fmt.Errorf("%q gives\n%q\nand not\n%q\n%s", w.args(), got, want, summary)
	}
	return err
}

// changes holds the things that may happen between two runs. Any other name is that of a thing in world.counts.
var changes = map[string]func(*world){
	"add a file": func(w *world) {
		w.write(w.input(fmt.Sprintf("%c%d", 'a'+w.rand.IntN(26), w.rand.IntN(99))), w.rows("0123456789"))
	},
	"add the first file": func(w *world) { w.write(w.input("0"), w.rows("0123456789")) },
	"remove a file": func(w *world) {
		if len(w.files(w.inputDir())) > 1 {
			w.must(os.Remove(w.path(w.anyInput())))
		}
	},
	"edit a file, keeping its size and time": func(w *world) {
		name := w.anyInput()
		info, err := os.Stat(w.path(name))
		w.must(err)
		w.write(name, w.rows("0123456789"))
		w.must(os.Chtimes(w.path(name), time.Time{}, info.ModTime()))
	},
	"rename the input's folder": func(w *world) {
		old := w.path(w.inputDir())
		w.counts["folder"]++
		w.must(os.Rename(old, w.path(w.inputDir())))
	},
	"lose the plans, and add high keys": func(w *world) {
		w.must(os.RemoveAll(w.path("cache/plans")))
		w.write(w.input("0"), w.rows("89")) // The sample of so small an input is its first file.
	},
	"swap a dependency during a run, and back": func(w *world) {
		w.counts["mapper"]++
		w.write("swap", "")
		_, _ = w.runCached() // Its result is undefined, and two maps may fail to swap at once.
		w.must(cmp.Or(os.Remove(w.path("swap")), os.Remove(w.path("current")), os.Symlink("tables", w.path("current"))))
	},
	"kill a run with new input": func(w *world) {
		w.write(w.anyInput(), w.rows("0123456789"))
		command, ended := w.command("--cache=cache", "-o", "got"), make(chan error, 1)
		enough := len(w.files("cache")) + w.rand.IntN(5)
		w.must(command.Start())
		go func() { ended <- command.Wait() }()
		for len(ended) == 0 && len(w.files("cache")) < enough {
			time.Sleep(time.Millisecond)
		}
		_ = command.Process.Kill() // It may have ended.
		<-ended
	},
	"damage the cache": func(w *world) {
		files := w.files("cache")
		names := slices.Sorted(maps.Keys(files))
		for _, name := range names {
			switch content := []byte(files[name]); {
			case len(content) == 0 || w.rand.IntN(2) == 0:
			case w.rand.IntN(4) == 0:
				_ = os.Remove(w.path("cache/" + name)) // A killed run's worker may have renamed it.
			case w.rand.IntN(3) == 0:
				w.write("cache/"+name, string(content[:w.rand.IntN(len(content))]))
			case w.rand.IntN(2) == 0:
				w.write("cache/"+name, files[names[w.rand.IntN(len(names))]])
			default:
				content[w.rand.IntN(len(content))] ^= 1 << w.rand.IntN(8)
				w.write("cache/"+name, string(content))
			}
		}
	},
}

func (w *world) change(name string) {
	w.t.Log("change:", name)
	if apply := changes[name]; apply != nil {
		apply(w)
		return
	}
	w.counts[name]++
	w.rewrite(name)
}
