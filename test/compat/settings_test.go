package compat

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/internal/spec"
)

const exampleConfig = "../../configs/example.yaml"

func variableOf(key string) string {
	return "SHUFFLED_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

// configKeys returns the example's keys but job, once it has seen that they load, and that their variables mean the same.
func configKeys(t *testing.T) []string {
	text, err := os.ReadFile(exampleConfig)
	must(t, err)
	var example map[string]yaml.Node
	must(t, yaml.Unmarshal(text, &example))
	delete(example, "job")
	keys := slices.Sorted(maps.Keys(example))

	t.Run("variables", func(t *testing.T) {
		for _, key := range keys {
			t.Setenv(variableOf(key), "")
		}
		t.Setenv(variableOf("config"), exampleConfig)
		fromFile, err := configs.Load(nil)
		must(t, err)
		t.Setenv(variableOf("config"), "")
		for key, value := range example {
			t.Setenv(variableOf(key), value.Value+join(slices.Values(value.Content), func(item *yaml.Node) string { return item.Value }))
		}
		fromVariables, err := configs.Load(nil)
		must(t, err)
		if fromVariables.Job = fromFile.Job; len(fromFile.Job) == 0 || !reflect.DeepEqual(fromFile, fromVariables) {
			t.Fatalf("the example gives\n%+v, and its variables\n%+v", fromFile, fromVariables)
		}
	})
	return keys
}

// listSettings leaves out the defaults, which may be tuned.
func listSettings(t *testing.T) (l listing) {
	for _, key := range configKeys(t) {
		l.add("config %s", key)
	}
	for _, setting := range spec.SettingsHelp() {
		if setting.Name != "" {
			l.add("-D %s", setting.Name)
		}
		for _, name := range setting.Hadoop {
			l.add("-D %s", name)
			if setting.Name != "" {
				l.add("-D %s is %s", name, setting.Name)
			}
		}
	}
	return l
}

// listVariables leaves out AWS's variables, which are AWS's library's to read, and those by which shuffled tells a
// job's binary, or itself, why it was started.
func listVariables(t *testing.T) (l listing) {
	ours := regexp.MustCompile(`^SHUFFLED_[A-Z_]+=?$`)
	unlisted := regexp.MustCompile(`^(AWS_.*|SHUFFLED_WORKER|SHUFFLED_DESCRIBE_STEPS|_SHUFFLED_TIMERS_RELAXED)$`)
	eachText(t, func(pkgPath, callee, text string) {
		isCounter := text == spec.ShuffledMaps && pkgPath == reflect.TypeFor[spec.Counters]().PkgPath() // and a variable elsewhere
		if (callee == "os.Getenv" || callee == "os.LookupEnv" || ours.MatchString(text) && !isCounter) && !unlisted.MatchString(text) {
			l.add("%s", strings.TrimSuffix(text, "="))
		}
	})
	for _, key := range append(configKeys(t), "config") {
		l.add("%s", variableOf(key))
	}
	return l
}
