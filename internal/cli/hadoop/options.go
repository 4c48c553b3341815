package hadoop

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// arity is how many words an option takes.
type arity int

const (
	none arity = iota
	one
	many
)

var genericOptions = map[string]arity{
	"D": one, "conf": one, "fs": one, "jt": one, "files": one, "archives": one, "libjars": one, "tokenCacheFile": one,
}

var streamingOptions = map[string]arity{
	"input": many, "file": many, "cacheFile": many, "cacheArchive": many,
	"output": one, "mapper": one, "combiner": one, "reducer": one, "numReduceTasks": one, "partitioner": one,
	"inputformat": one, "outputformat": one, "inputreader": one, "io": one, "cmdenv": one, "jobconf": one,
	"dfs": one, "additionalconfspec": one, "mapdebug": one, "reducedebug": one,
	"lazyOutput": none, "background": none, "verbose": none, "debug": none, "info": none, "help": none,
}

// Options lists the options and the example programs that are understood, for test/compat to check that none is lost.
func Options() []string {
	all := slices.Collect(maps.Keys(exampleArguments))
	for _, table := range []map[string]arity{genericOptions, streamingOptions} {
		for name, takes := range table {
			all = append(all, "-"+name+[]string{none: "", one: " VALUE", many: " VALUE..."}[takes])
		}
	}
	return all
}

// options holds the words that each option was given, in order.
type options map[string][]string

// first returns an option's value. Hadoop ignores the repeats of an option that takes one.
func (o options) first(name string) (string, bool) {
	if len(o[name]) == 0 {
		return "", false
	}
	return o[name][0], true
}

func (o options) has(name string) bool {
	_, ok := o[name]
	return ok
}

// optionName is a word without its one or two dashes, or "" if it has none.
func optionName(word string) string {
	name, ok := strings.CutPrefix(word, "-")
	if !ok {
		return ""
	}
	return strings.TrimPrefix(name, "-")
}

// unquote drops a pair of double quotes around a whole value, as Hadoop's option parser does.
func unquote(value string) string {
	if len(value) > 1 && value[0] == '"' && strings.IndexByte(value[1:], '"') == len(value)-2 {
		return value[1 : len(value)-1]
	}
	return value
}

// cutGenericOptions takes the generic options off the start of args.
func cutGenericOptions(args []string) (options, []string, error) {
	o := options{}
	for len(args) > 0 {
		name, value, joined := strings.Cut(optionName(args[0]), "=")
		switch {
		case genericOptions[name] == one && joined:
			args = args[1:]
		case genericOptions[name] == one && len(args) == 1:
			return nil, nil, fmt.Errorf("%s needs a value", args[0])
		case genericOptions[name] == one:
			value, args = args[1], args[2:]
		case strings.HasPrefix(args[0], "-D"):
			name, value, args = "D", args[0][2:], args[1:]
		default:
			return o, args, nil
		}
		o[name] = append(o[name], unquote(value))
	}
	return o, nil, nil
}

// parseStreaming reads the generic options and then streaming's own.
func parseStreaming(args []string) (options, error) {
	o, args, err := cutGenericOptions(args)
	if err != nil {
		return nil, err
	}
	for len(args) > 0 {
		word, name := args[0], optionName(args[0])
		takes, known := streamingOptions[name]
		if !known {
			return nil, unexpectedArgument(word)
		}
		args = args[1:]
		count := slices.IndexFunc(args, isOption)
		if count < 0 {
			count = len(args)
		}
		if takes != many {
			count = min(count, int(takes))
		}
		if takes != none && count == 0 {
			return nil, fmt.Errorf("Missing argument for option: %s", name) //nolint:staticcheck // Hadoop's words
		}
		o[name] = slices.Clip(o[name]) // present, even with no value
		for _, value := range args[:count] {
			o[name] = append(o[name], unquote(value))
		}
		args = args[count:]
	}
	return o, nil
}

func isOption(word string) bool {
	_, streaming := streamingOptions[optionName(word)]
	return streaming || isGeneric(word)
}

func isGeneric(word string) bool {
	return genericOptions[optionName(word)] == one || strings.HasPrefix(word, "-D")
}

//nolint:staticcheck // Hadoop's words
func unexpectedArgument(word string) error {
	switch {
	case isGeneric(word):
		return fmt.Errorf("Unrecognized option: %s: generic options must come before -input, -mapper and the like", word)
	case strings.HasPrefix(word, "-"):
		return fmt.Errorf("Unrecognized option: %s", word)
	}
	return fmt.Errorf("Found unexpected arguments on the command line [%s]: a command with arguments needs quotes", word)
}

// conf gathers the properties from the site's files, the -conf files and the options. A later source overrides an earlier one.
func (o options) conf(siteDir string) (conf, error) {
	c, err := loadConf(siteDir, slices.Concat(o["conf"], o["additionalconfspec"]))
	if err != nil {
		return nil, err
	}
	if fs, ok := o.first("fs"); ok {
		c["fs.defaultFS"] = fs
	}
	for _, pair := range o["D"] {
		if name, value, ok := strings.Cut(pair, "="); ok {
			c.set(name, value)
		}
	}
	if fs, ok := o.first("dfs"); ok {
		c["fs.defaultFS"] = fs
	}
	for _, pair := range o["jobconf"] {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("-jobconf %s: give NAME=VALUE", pair)
		}
		c.set(name, value)
	}
	return c, nil
}

// splitCommand cuts a command into words as Hadoop does, with no shell: at spaces and at each quote
// that opens or closes.
func splitCommand(text string) []string {
	var quote rune
	var words []string
	start := 0
	for i, r := range text {
		switch {
		case quote == 0 && (r == '\'' || r == '"'):
			quote = r
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0 || r != ' ':
			continue
		}
		words, start = append(words, text[start:i]), i+1
	}
	return slices.DeleteFunc(append(words, text[start:]), func(word string) bool { return word == "" })
}

// splitPaths cuts a list of paths at the commas that are outside a glob's braces.
func splitPaths(list string) []string {
	var paths []string
	depth, start := 0, 0
	for i, r := range list {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == ',' && depth <= 0:
			paths, start = append(paths, list[start:i]), i+1
		}
	}
	return append(paths, list[start:])
}
