package cases

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"

	"github.com/shuffled/shuffled/test/clustertest"
)

type testCase struct {
	Kind            string
	Files           map[string]latin1
	Args            []string
	Stdout, Refused *latin1
	Kept            []string
}

// latin1 is bytes that JSON spells with one character each.
type latin1 string

func (l *latin1) UnmarshalText(text []byte) error {
	decoded, err := charmap.ISO8859_1.NewEncoder().Bytes(text)
	*l = latin1(decoded)
	return err
}

func TestCases(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.jsonl")
	if err != nil || len(paths) == 0 {
		t.Fatalf("there are no files of cases: %v", err)
	}
	for _, path := range paths {
		for _, test := range readCases(t, path) {
			t.Run(strings.TrimSuffix(filepath.Base(path), ".jsonl")+"/"+test.Kind, test.run)
		}
	}
}

func readCases(t *testing.T, path string) (cases []testCase) {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	for decoder.More() {
		var test testCase
		if err := decoder.Decode(&test); err != nil {
			t.Fatalf("%s, case %d: %v", path, len(cases)+1, err)
		}
		cases = append(cases, test)
	}
	return cases
}

func (test testCase) run(t *testing.T) {
	t.Parallel()
	c := clustertest.New(t)
	dir := c.Path("case") // apart from the harness's own files
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, content := range test.Files {
		if err := os.Chmod(c.Write(filepath.Join("case", name), string(content)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	command := c.Command(test.Args...)
	command.Dir = dir
	result := c.Begin(command)()

	if !test.accepts(result) {
		t.Errorf("shuffled %q: exit status %d with the result %.300q\n%s", test.Args, result.Exit, result.Stdout, result.Stderr)
		if test.Stdout != nil {
			t.Logf("the right result is %.300q", *test.Stdout)
		}
		if test.Refused != nil {
			t.Logf("a right refusal says %q", *test.Refused)
		}
	}
	for _, name := range test.Kept {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Errorf("%s was not kept: %v", name, err)
		}
	}
}

func (test testCase) accepts(result clustertest.Result) bool {
	switch result.Exit {
	case 0:
		return test.Stdout != nil && result.Stdout == string(*test.Stdout)
	case 1, 2:
		// The refusal of an unknown flag or job may hold the text by chance.
		unknown := strings.Contains(result.Stderr, "unknown flag") || strings.Contains(result.Stderr, "unknown job")
		return test.Refused != nil && !unknown && strings.Contains(result.Stdout+result.Stderr, string(*test.Refused))
	}
	return false
}
