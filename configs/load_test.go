package configs

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
)

type flags = map[string][]string

// isolate gives the test a home of its own and no SHUFFLED_* variable.
func isolate(t *testing.T) (home string) {
	for _, key := range append(keys(), fileKey) {
		t.Setenv(variable(key), "")
	}
	for _, name := range []string{"XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	home = t.TempDir()
	t.Setenv("HOME", home)
	return home
}

func file(t *testing.T, text string) []string {
	path := filepath.Join(t.TempDir(), "node.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return []string{path}
}

func mustLoad(t *testing.T, given flags) Config {
	t.Helper()
	config, err := Load(given)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestExampleShowsEveryKey(t *testing.T) {
	isolate(t)
	nodes := []string{"10.0.0.1:7440", "10.0.0.2:7440", "10.0.0.3:7440"}
	want := Config{
		Name: "node1", Bind: "0.0.0.0:7440", Advertise: nodes[0], DataDir: "/var/lib/shuffled",
		ScratchDirs: []string{"/mnt/disk1/shuffled", "/mnt/disk2/shuffled"}, Join: nodes, BootstrapExpect: 3,
		Slots: 8, Memory: 4 << 30, Metrics: "127.0.0.1:9440", Shares: []Share{{"/srv/results", false}, {"/var/log/app", true}},
		SecretFile: "/etc/shuffled/secret", Cluster: nodes, LogFormat: "text", LogLevel: slog.LevelInfo,
		Job: map[string]string{"reducers": "2", "split.size": "128MiB"},
	}
	text, err := os.ReadFile("example.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range keys() {
		if !strings.Contains(string(text), "\n"+key+":") {
			t.Errorf("the example lacks %s", key)
		}
	}
	for _, variant := range []string{string(text), "\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n")} {
		if got := mustLoad(t, flags{"config": file(t, variant)}); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	isolate(t)
	t.Setenv("SHUFFLED_CONFIG", file(t, "name: file\nslots: 1\nmemory: 1GiB\njoin: [file]\ncluster: [file]\njob: {reducers: 3}")[0])
	t.Setenv("SHUFFLED_SLOTS", "2")
	t.Setenv("SHUFFLED_NAME", "variable")
	t.Setenv("SHUFFLED_CLUSTER", "a, b:1,")
	t.Setenv("SHUFFLED_JOB", "no setting")
	got := mustLoad(t, flags{"name": {"first", "flag"}, "join": {"x,[::1]:2", "::1"}})
	if got.Name != "flag" || got.Slots != 2 || got.Memory != 1<<30 || got.Job["reducers"] != "3" ||
		!slices.Equal(got.Join, []string{"x:7440", "[::1]:2", "[::1]:7440"}) || !slices.Equal(got.Endpoints(), []string{"a:7440", "b:1"}) {
		t.Errorf("got %+v", got)
	}
}

func TestFileValuesAreTakenAsWritten(t *testing.T) {
	home := isolate(t)
	got := mustLoad(t, flags{"config": file(t, "name: 1.10\njoin:\ndata-dir: ~/data\nshare: ['/a,b']\njob:\n  mapred:\n    reduce.tasks: 10\n")})
	if got.Name != "1.10" || got.Join != nil || got.DataDir != filepath.Join(home, "data") || got.Shares[0].Dir != "/a,b" || got.Job["reducers"] != "10" {
		t.Errorf("got %+v", got)
	}
}

func TestDefaults(t *testing.T) {
	home := isolate(t)
	got := mustLoad(t, flags{"config": file(t, "# nothing\n")})
	if got.Bind != "127.0.0.1:7440" || got.Slots < 1 || got.Memory < minMemory || got.Cluster != nil ||
		!strings.HasPrefix(got.SecretFile, home) || !strings.HasPrefix(got.DataDir, home) {
		t.Errorf("got %+v", got)
	}
	other := mustLoad(t, flags{"bind": {"0.0.0.0:7441"}, "advertise": {"host"}})
	if other.DataDir == got.DataDir || other.Advertise != "host:7441" || other.Endpoints()[0] != "127.0.0.1:7441" {
		t.Errorf("a second node got %+v", other)
	}
	if entries, _ := os.ReadDir(home); len(entries) > 0 {
		t.Errorf("loading made %v", entries)
	}
	t.Setenv("HOME", "")
	if homeless := mustLoad(t, nil); homeless.DataDir != "" || homeless.SecretFile != "" {
		t.Errorf("without a home: %+v", homeless)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	isolate(t)
	check := func(given flags, want string) {
		t.Helper()
		_, err := Load(given)
		if failure, _ := errors.AsType[*spec.Failure](err); failure == nil || failure.Cause != spec.CauseRequest || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want a wrong request that says %q", given, err, want)
		}
	}
	for text, want := range map[string]string{
		"slot: 2":                         `unknown key "slot"`,
		"slot:":                           `unknown key "slot"`,
		"node:\n  name: a":                `unknown key "node"`,
		"memory: 12 parsecs":              `node.conf: memory: "12 parsecs" is not a size`,
		"slots: 2.9":                      `slots: "2.9" is not a whole number`,
		"slots: [1, 2]":                   "slots: want one value",
		"bind: {host: a}":                 "bind: want a value, not a section",
		"slots: 1\nslots: 2":              "already defined",
		"slots: [":                        "line 1",
		"job: 3":                          "job: want lines",
		"job: {mapred.reduce.task: 2}":    `unknown setting "mapred.reduce.task"`,
		"job: {mapred.reduce.tasks: two}": "mapred.reduce.tasks=two",
	} {
		check(flags{"config": file(t, text)}, want)
	}
	for _, test := range [][3]string{
		{"config", "/no/such/file", "config file /no/such/file"},
		{"colour", "red", "unknown flag --colour"},
		{"memory", "512", "--memory: 512B is too little: the least is 32MiB, and a size without a unit is bytes"},
		{"slots", "0", "--slots"},
		{"name", "a/b", "not a node's name"},
		{"bind", "7440", "not an address"},
		{"bind", "host:70000", "not an address"},
		{"cluster", "https://host:7440", "not an address"},
		{"metrics", "localhost", "not an address"},
		{"advertise", "0.0.0.0", "names no host"},
		{"share", ":ro", "names no folder"},
		{"log-format", "xml", "neither text nor json"},
		{"log-level", "loud", "none of debug"},
		{"bootstrap-expect", "3", "exactly those founders"},
	} {
		check(flags{test[0]: {test[1]}}, test[2])
	}
	check(flags{"bootstrap-expect": {"3"}, "join": {"a,b,a:7440"}}, "each once")
	t.Setenv("SHUFFLED_LOG_LEVEL", "loud")
	check(nil, "SHUFFLED_LOG_LEVEL: ")
}
