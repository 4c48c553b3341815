package configs

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/viper"
	"go.yaml.in/yaml/v3"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	fileKey = "config"
	jobKey  = "job"
)

// Load returns the settings in force: flags beat variables, which beat the file, which beats the defaults.
//
// flags holds the flags that the user gave, by name without dashes, each with the text of every occurrence.
// A flag has the same name as its key in the file. The flag "config", or else SHUFFLED_CONFIG, names the file.
// An error names the setting at fault and where it came from.
func Load(flags map[string][]string) (Config, error) {
	config, err := load(flags)
	if err != nil {
		return Config{}, spec.Failf(spec.CauseRequest, "%v", err)
	}
	return config, nil
}

func load(flags map[string][]string) (Config, error) {
	layers, err := newLayers(flags)
	if err != nil {
		return Config{}, err
	}
	config := Config{Bind: "127.0.0.1:" + defaultPort, LogFormat: "text"}
	for _, field := range fields {
		if err := field.read(&config, layers.Get(field.key)); err != nil {
			return Config{}, fmt.Errorf("%s: %w", origin(field.key, flags, layers), err)
		}
	}
	var job spec.Settings
	if err := readJob(&job, "", layers.Get(jobKey)); err != nil {
		return Config{}, fmt.Errorf("%s: job: %w", layers.ConfigFileUsed(), err)
	}
	config.Job = job
	config.fillDefaults()
	return config, config.checkFounders()
}

// newLayers combines the sources of settings: flags override variables, which override the file.
func newLayers(flags map[string][]string) (*viper.Viper, error) {
	codecs := viper.NewCodecRegistry()
	if err := codecs.RegisterCodec("yaml", literalYAML{}); err != nil {
		return nil, err
	}
	// Job settings have dots in their names, so viper must not split keys at dots.
	layers := viper.NewWithOptions(viper.KeyDelimiter("::"), viper.WithCodecRegistry(codecs))
	if file := cmp.Or(last(flags[fileKey]), os.Getenv(variable(fileKey))); file != "" {
		if err := readFile(layers, file); err != nil {
			return nil, fmt.Errorf("config file %s: %w", file, err)
		}
	}
	for _, key := range keys() {
		layers.MustBindEnv(key, variable(key))
	}
	for key, values := range flags {
		if key != fileKey && !slices.Contains(keys(), key) {
			return nil, fmt.Errorf("unknown flag --%s", key)
		}
		layers.Set(key, occurrences(values))
	}
	return layers, nil
}

func readFile(layers *viper.Viper, file string) error {
	layers.SetConfigFile(file)
	layers.SetConfigType("yaml")
	if err := layers.ReadInConfig(); err != nil {
		return err
	}
	for _, path := range slices.Sorted(slices.Values(layers.AllKeys())) {
		if key, _, _ := strings.Cut(path, "::"); key != jobKey && !slices.Contains(keys(), key) {
			return fmt.Errorf("unknown key %q: the keys are %s and %s", key, strings.Join(keys(), ", "), jobKey)
		}
	}
	return nil
}

// readJob reads the file's job section, whose names may be dotted, nested or both.
func readJob(settings *spec.Settings, name string, value any) error {
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if err := readJob(settings, strings.TrimPrefix(name+"."+key, "."), value[key]); err != nil {
				return err
			}
		}
		return nil
	case string:
		if name != "" {
			return settings.Set(name, value)
		}
	}
	return fmt.Errorf("want lines such as \"reducers: 4\", not %s %v", name, value)
}

func variable(key string) string {
	return "SHUFFLED_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

// origin names the flag, variable or file that gave key its value.
func origin(key string, flags map[string][]string, layers *viper.Viper) string {
	if _, ok := flags[key]; ok {
		return "--" + key
	}
	if os.Getenv(variable(key)) != "" {
		return variable(key)
	}
	return layers.ConfigFileUsed() + ": " + key
}

func (c *Config) checkFounders() error {
	distinct := len(slices.Compact(slices.Sorted(slices.Values(c.Join))))
	alone := c.BootstrapExpect == 1 && len(c.Join) == 0
	if c.BootstrapExpect == 0 || alone || distinct == c.BootstrapExpect && distinct == len(c.Join) {
		return nil
	}
	return fmt.Errorf("--bootstrap-expect %d needs the addresses of exactly those founders in --join, each once, but it lists %q",
		c.BootstrapExpect, c.Join)
}

// literalYAML keeps every scalar as the text that was written, so that a value means the same in the file as in
// a flag. YAML's own typing would turn the name 1.10 into 1.1.
type literalYAML struct{}

func (literalYAML) Encode(settings map[string]any) ([]byte, error) { return yaml.Marshal(settings) }

func (literalYAML) Decode(text []byte, into map[string]any) error {
	var document map[string]literal
	if err := yaml.Unmarshal(text, &document); err != nil {
		return err
	}
	maps.Copy(into, unwrap(document))
	return nil
}

// literal holds nil, a string, a []string or a map[string]any of the same.
type literal struct{ value any }

func (l *literal) UnmarshalYAML(node *yaml.Node) error {
	switch node.Kind {
	case yaml.MappingNode:
		var section map[string]literal
		err := node.Decode(&section)
		l.value = unwrap(section)
		return err
	case yaml.SequenceNode:
		var list []string
		err := node.Decode(&list)
		l.value = list
		return err
	default:
		l.value = node.Value
		return nil
	}
}

func unwrap(section map[string]literal) map[string]any {
	values := make(map[string]any, len(section))
	for key, item := range section {
		values[key] = item.value
	}
	return values
}
