package spec

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Settings holds the settings that the user gave, as text. Hadoop's names have been translated to ours.
type Settings map[string]string

// ErrUnknownSetting is wrapped by the error for a name that is neither ours nor Hadoop's.
var ErrUnknownSetting = errors.New("unknown setting")

// Set checks a value and stores it. The name may be ours, or Hadoop's with a value in Hadoop's unit.
func (s *Settings) Set(name, value string) error {
	at := slices.IndexFunc(settings, func(s setting) bool { return name != "" && s.Name == name || slices.Contains(s.Hadoop, name) })
	if at < 0 {
		return fmt.Errorf("%w %q: `shuffled help settings` lists them", ErrUnknownSetting, name)
	}
	known, text := settings[at], strings.TrimSpace(value)
	if name != known.Name && known.fromHadoop != nil {
		if _, err := strconv.ParseFloat(text, 64); err != nil && known.unit != "" {
			return fmt.Errorf("setting %s=%s: want a number of %s, without a unit; %s takes one with a unit", name, value, known.unit, known.Name)
		}
		text = known.fromHadoop(text)
	}
	if err := known.parse(new(Tuning), text); err != nil {
		return fmt.Errorf("setting %s=%s: %w", name, value, err)
	}
	if known.Name == "" {
		return nil
	}
	if *s == nil {
		*s = Settings{}
	}
	(*s)[known.Name] = text
	return nil
}

// With returns the union of s and overrides.
func (s Settings) With(overrides Settings) Settings {
	union := Settings{}
	maps.Copy(union, s)
	maps.Copy(union, overrides)
	return union
}

// Tuning returns the settings in typed form, with defaults for the rest.
func (s Settings) Tuning() (Tuning, error) {
	var tuning Tuning
	unknown := maps.Clone(s)
	for _, known := range settings {
		value, given := s[known.Name]
		if !given {
			value = known.Default
		}
		delete(unknown, known.Name)
		if value == "" {
			continue
		}
		if err := known.parse(&tuning, value); err != nil {
			return tuning, fmt.Errorf("setting %s=%s: %w", known.Name, value, err)
		}
	}
	if len(unknown) > 0 {
		return tuning, fmt.Errorf("%w %q", ErrUnknownSetting, slices.Sorted(maps.Keys(unknown))[0])
	}
	return tuning, nil
}

// SettingHelp describes a setting. One without a Name is Hadoop's alone, and has no effect here.
type SettingHelp struct {
	Name    string
	Default string // "" if the help says how the value is chosen
	Help    string
	Hadoop  []string // the current name, then the deprecated ones
}

// SettingsHelp describes every setting.
func SettingsHelp() []SettingHelp {
	help := make([]SettingHelp, len(settings))
	for i, known := range settings {
		help[i] = known.SettingHelp
	}
	return help
}

// Size is a number of bytes that reads and prints as 64MiB, 1.5GB or 4096. It serves as a flag's value too.
type Size int64

func (s Size) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(s)), " ", "") }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The library drops commas, which would make 15 GB of "1,5GB".
	if err != nil || n > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size: write it like 512MiB or 2GB", text)
	}
	*s = Size(n)
	return nil
}

// Set implements flag.Value.
func (s *Size) Set(text string) error { return s.UnmarshalText([]byte(text)) }

// Type names the value in a flag's help.
func (*Size) Type() string { return "size" }
