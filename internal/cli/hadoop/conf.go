package hadoop

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/data/hadoopconf"
)

// conf is a job's properties, under their current (not deprecated) names. References such as ${name} are not yet expanded.
type conf map[string]string

func currentName(name string) string {
	name = strings.TrimSpace(name)
	return cmp.Or(renamed()[name], name)
}

// set stores a property. An empty value removes it, since Hadoop's tasks never see an empty property.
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

// text returns a property's expanded value. It does not trim it, since a separator may be a blank.
func (c conf) text(name, fallback string) string {
	if !c.has(name) {
		return fallback
	}
	return c.expand(c[name])
}

// word is like text, but trims the value, and returns "" if there is none.
func (c conf) word(name string) string { return strings.TrimSpace(c.text(name, "")) }

// flag returns the fallback for any value but true and false, as Hadoop does.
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

func (c conf) expand(value string) string {
	return hadoopconf.Conf{Values: c, CurrentName: currentName}.Expand(value)
}

// loadConf reads the *-site.xml files in dir, unless dir is "", and then the given files.
func loadConf(dir string, files []string) (conf, error) {
	c := conf{}
	return c, hadoopconf.Conf{Values: c, CurrentName: currentName}.Load(dir, files)
}
