// Package hadoopconf reads Hadoop's XML configuration files as Hadoop does: with includes, final properties and ${…} references. It is
// this one file: start at Conf.Load. A Conf is safe for concurrent use once it is loaded.
package hadoopconf

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/net/html/charset"
)

// Conf is a set of properties.
type Conf struct {
	// Values holds the properties by their current names. References in the values are not expanded yet.
	Values map[string]string
	// CurrentName returns a property's name without surrounding spaces, or its replacement if Hadoop has deprecated it.
	CurrentName func(string) string
}

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$\{[^}$ ]+\}`) })

// These limits stop the expansion of properties that refer to each other in a cycle.
const (
	maxExpansions    = 20
	maxExpandedBytes = 1 << 20
)

// Expand replaces ${name} and ${env.NAME} from left to right. Like Hadoop, it stops at the first reference that has no value.
func (c Conf) Expand(value string) string {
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

func (c Conf) resolve(name string) (string, bool) {
	variable, fromEnv := strings.CutPrefix(name, "env.")
	if !fromEnv {
		value, ok := c.Values[c.CurrentName(name)]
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

// loader reads configuration files. A later file overrides an earlier one, except for properties that are marked final.
type loader struct {
	Conf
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

// Load reads core-site.xml, hdfs-site.xml and mapred-site.xml from dir, where they exist and dir is not empty, and then the given
// files.
func (c Conf) Load(dir string, files []string) error {
	l := loader{c, map[string]bool{}}
	if dir != "" {
		for _, name := range []string{"core-site.xml", "hdfs-site.xml", "mapred-site.xml"} {
			if err := l.load(filepath.Join(dir, name), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	for _, file := range files {
		if err := l.load(file, 0); err != nil {
			return err
		}
	}
	return nil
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
		name, value := l.CurrentName(cmp.Or(e.Name, e.NameAttr)), cmp.Or(e.Value, e.ValueAttr)
		if value != "" && !l.final[name] {
			l.Values[name] = value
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
