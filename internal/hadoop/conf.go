package hadoop

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"
)

// conf is a job's properties, under their current names, with references not yet expanded.
type conf map[string]string

func currentName(name string) string {
	name = strings.TrimSpace(name)
	return cmp.Or(renamed()[name], name)
}

// set takes an empty value for none, since that is what reaches Hadoop's tasks.
func (c conf) set(name, value string) {
	if name = currentName(name); value == "" {
		delete(c, name)
	} else {
		c[name] = value
	}
}

func (c conf) has(name string) bool {
	_, ok := c[name]
	return ok
}

// text returns a property as it is, since a separator may be a blank.
func (c conf) text(name, fallback string) string {
	if !c.has(name) {
		return fallback
	}
	return c.expand(c[name])
}

func (c conf) word(name string) string { return strings.TrimSpace(c.text(name, "")) }

// flag takes any word but true and false as no word at all, as Hadoop does.
func (c conf) flag(name string, fallback bool) bool {
	switch strings.ToLower(c.word(name)) {
	case "true":
		return true
	case "false":
		return false
	}
	return fallback
}

func (c conf) number(name string, fallback int64) (int64, error) {
	if !c.has(name) {
		return fallback, nil
	}
	digits, base := c.word(name), 10
	if strings.HasPrefix(strings.ToLower(digits), "0x") {
		digits, base = digits[2:], 16
	}
	n, err := strconv.ParseInt(digits, base, 64)
	if err != nil {
		return 0, fmt.Errorf("%s must be a whole number, not %q", name, c.word(name))
	}
	return n, nil
}

var reference = pattern(`\$\{[^}$ ]+\}`)

// Both limits end a property that refers to itself.
const (
	maxExpansions    = 20
	maxExpandedBytes = 1 << 20
)

// expand replaces ${name} and ${env.NAME}, until it meets one that has no value.
func (c conf) expand(value string) string {
	for range maxExpansions {
		at := reference().FindStringIndex(value)
		if at == nil || len(value) > maxExpandedBytes {
			break
		}
		found, ok := c.resolve(value[at[0]+2 : at[1]-1])
		if !ok || strings.Contains(found, value[at[0]:at[1]]) {
			break
		}
		value = value[:at[0]] + found + value[at[1]:]
	}
	return value
}

func (c conf) resolve(name string) (string, bool) {
	variable, fromEnv := strings.CutPrefix(name, "env.")
	if !fromEnv {
		value, ok := c[currentName(name)]
		return value, ok
	}
	if variable, fallback, ok := strings.Cut(variable, ":-"); ok {
		return cmp.Or(os.Getenv(variable), fallback), true
	}
	variable, fallback, hasFallback := strings.Cut(variable, "-")
	if value, ok := os.LookupEnv(variable); ok {
		return value, true
	}
	return fallback, hasFallback
}

// loader reads configuration files. A later file overrides an earlier one, but for its final properties.
type loader struct {
	conf  conf
	final map[string]bool
}

// element is any element of a configuration file.
type element struct {
	XMLName   xml.Name
	Name      string    `xml:"name"`
	Value     string    `xml:"value"`
	Final     string    `xml:"final"`
	NameAttr  string    `xml:"name,attr"`
	ValueAttr string    `xml:"value,attr"`
	FinalAttr string    `xml:"final,attr"`
	Href      string    `xml:"href,attr"`
	Children  []element `xml:",any"`
}

// loadConf reads the site's files, if it has a folder, and then the given ones.
func loadConf(dir string, files []string) (conf, error) {
	l := loader{conf{}, map[string]bool{}}
	if dir != "" {
		for _, name := range []string{"core-site.xml", "mapred-site.xml"} {
			if err := l.load(filepath.Join(dir, name), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	for _, file := range files {
		if err := l.load(file, 0); err != nil {
			return nil, err
		}
	}
	return l.conf, nil
}

const maxIncludeDepth = 10

func (l loader) load(path string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s includes itself", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := xml.NewDecoder(file)
	decoder.CharsetReader = charset.NewReaderLabel
	var root element
	if err := decoder.Decode(&root); err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	if name := root.XMLName.Local; name != "configuration" && depth == 0 {
		return fmt.Errorf("%s holds <%s>, not <configuration>", path, name)
	}
	return l.visit(root, path, depth)
}

func (l loader) visit(e element, path string, depth int) error {
	switch e.XMLName.Local {
	case "property":
		name, value := currentName(cmp.Or(e.Name, e.NameAttr)), cmp.Or(e.Value, e.ValueAttr)
		if value != "" && !l.final[name] {
			l.conf[name] = value
		}
		l.final[name] = l.final[name] || cmp.Or(e.Final, e.FinalAttr) == "true"
		return nil
	case "include":
		included := strings.TrimPrefix(e.Href, "file://")
		if !filepath.IsAbs(included) {
			included = filepath.Join(filepath.Dir(path), included)
		}
		if _, err := os.Stat(included); err == nil {
			return l.load(included, depth+1)
		} else if len(e.Children) == 0 { // no fallback
			return fmt.Errorf("%s includes %s, which cannot be read", path, e.Href)
		}
	}
	for _, child := range e.Children {
		if err := l.visit(child, path, depth); err != nil {
			return err
		}
	}
	return nil
}
