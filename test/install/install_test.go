package install

import (
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

const module = "github.com/shuffled/shuffled"

var wanted = flag.Bool("install", false, "run these tests")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onlyIfWanted(t *testing.T) {
	if !*wanted {
		t.Skip("`make test-install` runs this")
	}
	t.Parallel()
}

// shell runs a script in a folder, with the checkout in $ROOT, and returns what it printed.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.Command("bash", "-euo", "pipefail", "-c", script)
	command.Dir, command.Stderr = dir, &stderr
	command.Env = append(command.Environ(), "ROOT="+filepath.Clean(clustertest.Root()), "CGO_ENABLED=0")
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s\n%v\n%s%s", script, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// try uses the binary in dir/bin alone, and then as three nodes.
func try(t *testing.T, dir string) {
	const setUp = `export HOME=$PWD PATH=$PWD/bin:$PATH; `
	version, commit := shell(t, dir, setUp+"shuffled version"), shell(t, dir, `git -C "$ROOT" rev-parse HEAD`)
	if !strings.Contains(version, commit[:12]) {
		t.Errorf("%q does not name commit %s", version, commit)
	}
	const counts = "a\t1\nb\t2"
	if got := shell(t, dir, setUp+`printf 'b a b\n' | shuffled run wordcount -i -`); got != counts {
		t.Errorf("run prints %q", got)
	}
	c := clustertest.New(t)
	c.Use(filepath.Join(dir, "bin", "shuffled"))
	for range 3 {
		c.Add().Start()
	}
	c.Settle()
	c.Job("submit", "wordcount", "-i", c.Write("words", "b a b\n"), "-o", "counts")
	if got := c.Files("counts")["part-r-00000"]; got != counts+"\n" {
		t.Errorf("three nodes write %q", got)
	}
}

func TestMakeInstall(t *testing.T) {
	onlyIfWanted(t)
	dir := t.TempDir()
	shell(t, dir, `GOBIN=$PWD/bin make -C "$ROOT" install`)
	try(t, dir)
}

func TestGoInstallFromAGitURL(t *testing.T) {
	onlyIfWanted(t)
	dir := t.TempDir()
	// Git may use no network, and the dependencies are in the module cache already.
	shell(t, dir, `
		git init -q --bare -b main clone.git
		git -C clone.git fetch -q --update-shallow "$ROOT" HEAD:main
		export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=url.file://$PWD/clone.git.insteadOf GIT_CONFIG_VALUE_0=https://`+module+`
		GOBIN=$PWD/bin GOPRIVATE=`+filepath.Dir(module)+` go install `+module+`/cmd/shuffled@$(git -C clone.git rev-parse main)`)
	try(t, dir)
}

func TestTheArchiveAndTheWheel(t *testing.T) {
	onlyIfWanted(t)
	dir := t.TempDir()
	// With -trimpath, nothing that the other tests have compiled could be used again.
	shell(t, dir, `make -C "$ROOT" dist PLATFORMS=`+runtime.GOOS+"/"+runtime.GOARCH+` DISTFLAGS="-trimpath=false -out $PWD"`)
	var want []string
	for name := range strings.FieldsSeq(shell(t, dir, `tar -xzf shuffled-*.tar.gz --strip-components 1; ls shuffled-*.tar.gz shuffled-*.whl`)) {
		content, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		want = append(want, fmt.Sprintf("%x  %s", sha256.Sum256(content), name))
	}
	sums := strings.Split(shell(t, dir, "cat SHA256SUMS"), "\n")
	if !slices.Equal(slices.Sorted(slices.Values(sums)), slices.Sorted(slices.Values(want))) {
		t.Errorf("SHA256SUMS holds %q", sums)
	}
	try(t, dir)
	t.Run("wheel", func(t *testing.T) { tryWheel(t, dir) })

	binary := filepath.Join(dir, "bin", "shuffled")
	if file, err := elf.Open(binary); err == nil {
		defer file.Close()
		if file.Section(".interp") != nil {
			t.Error("the binary is not static")
		}
	}
	info, err := buildinfo.ReadFile(binary)
	must(t, err)
	licensed := []string{info.GoVersion}
	for _, dependency := range info.Deps {
		licensed = append(licensed, dependency.Path+"@"+dependency.Version)
	}
	for _, name := range licensed {
		if entries, _ := os.ReadDir(filepath.Join(dir, "share/doc/shuffled/licences", name)); len(entries) == 0 {
			t.Errorf("there is no licence of %s", name)
		}
	}

	if got := shell(t, dir, `. share/bash-completion/completions/shuffled; complete -p shuffled; ls share/zsh/*/_shuffled share/fish/*/shuffled.fish`); !strings.Contains(got, "-F") {
		t.Errorf("bash completes by %q", got)
	}
	t.Run("man pages", func(t *testing.T) {
		if _, err := exec.LookPath("groff"); err != nil {
			t.Skip("this needs groff")
		}
		if warnings := shell(t, dir, `for page in share/man/man1/*; do groff -man -Tutf8 -ww -z "$page" 2>&1; done`); warnings != "" {
			t.Error(warnings)
		}
		if page := shell(t, dir, `groff -man -Tascii share/man/man1/shuffled-run-stream.1`); !strings.Contains(page, "--mapper") || !strings.Contains(page, "key<TAB>value") {
			t.Errorf("the page of stream reads:\n%s", page)
		}
	})
}
