package configs

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shuffled/shuffled/internal/spec"
)

const (
	minMemory = 32 << 20
	maxCount  = 4096
)

// A field parses one setting's text into a Config.
type field struct {
	key  string
	list bool // set is called for each item
	set  func(c *Config, text string) error
}

// fields are read in this order: advertise borrows its port from bind.
var fields = []field{
	{"name", false, func(c *Config, s string) (err error) { c.Name, err = nodeName(s); return }},
	{"bind", false, func(c *Config, s string) (err error) { c.Bind, err = address(s, defaultPort); return }},
	{"advertise", false, func(c *Config, s string) (err error) { c.Advertise, err = advertised(s, c.Bind); return }},
	{"data-dir", false, func(c *Config, s string) (err error) { c.DataDir, err = absolute(s); return }},
	{"scratch-dir", true, func(c *Config, s string) error { return add(&c.ScratchDirs, absolute, s) }},
	{"join", true, func(c *Config, s string) error { return add(&c.Join, peer, s) }},
	{"bootstrap-expect", false, func(c *Config, s string) (err error) { c.BootstrapExpect, err = count(s, 0); return }},
	{"slots", false, func(c *Config, s string) (err error) { c.Slots, err = count(s, 1); return }},
	{"memory", false, func(c *Config, s string) (err error) { c.Memory, err = memory(s); return }},
	{"metrics", false, func(c *Config, s string) (err error) { c.Metrics, err = address(s, ""); return }},
	{"share", true, func(c *Config, s string) error { return add(&c.Shares, share, s) }},
	{"secret-file", false, func(c *Config, s string) (err error) { c.SecretFile, err = absolute(s); return }},
	{"cluster", true, func(c *Config, s string) error { return add(&c.Cluster, peer, s) }},
	{"log-format", false, func(c *Config, s string) (err error) { c.LogFormat, err = logFormat(s); return }},
	{"log-level", false, setLogLevel},
}

func keys() []string {
	keys := make([]string, len(fields))
	for i, field := range fields {
		keys[i] = field.key
	}
	return keys
}

// occurrences are the values of a repeated flag. A list setting takes them all; any other takes the last.
type occurrences []string

func last(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return texts[len(texts)-1]
}

// read sets the field from the value of a flag, a variable or the file. Empty text leaves the default.
func (f field) read(c *Config, value any) error {
	items, err := f.items(value)
	if err != nil {
		return err
	}
	for _, item := range items {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		if err := f.set(c, item); err != nil {
			return err
		}
	}
	return nil
}

func (f field) items(value any) ([]string, error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case string:
		return f.items(occurrences{value})
	case occurrences:
		if f.list {
			return strings.Split(strings.Join(value, ","), ","), nil
		}
		return []string{last(value)}, nil
	case []string:
		if f.list {
			return value, nil
		}
		return nil, errors.New("want one value, not a list")
	default:
		return nil, errors.New("want a value, not a section")
	}
}

func add[T any](list *[]T, parse func(string) (T, error), text string) error {
	item, err := parse(text)
	*list = append(*list, item)
	return err
}

const (
	digits       = "0123456789"
	alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" + digits
	hostLetters  = alphanumeric + "._-"
)

func madeOf(text, letters string) bool { return strings.Trim(text, letters) == "" }

// nodeName accepts only names that can be the host of a node:// URL.
func nodeName(text string) (string, error) {
	if len(text) > 63 || !madeOf(text, hostLetters) || !madeOf(text[:1], alphanumeric) {
		return "", fmt.Errorf("%q is not a node's name: use up to 63 letters, digits, dots, dashes and underscores, the first a letter or digit", text)
	}
	return text, nil
}

// address returns text as HOST:PORT. Fallback is the default port; if it is empty, text must have a port.
func address(text, fallback string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, port = strings.Trim(text, "[]"), fallback
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || !isHost(host) {
		return "", fmt.Errorf("%q is not an address: write it like 10.0.0.5:%s", text, cmp.Or(fallback, "9440"))
	}
	return net.JoinHostPort(host, port), nil
}

// isHost accepts IP addresses and host names. Other text of only digits and dots is a bare port or a typo.
func isHost(host string) bool {
	return host == "" || net.ParseIP(host) != nil || len(host) <= 253 && madeOf(host, hostLetters) && !madeOf(host, digits+".")
}

func peer(text string) (string, error) { return address(text, defaultPort) }

func advertised(text, bind string) (string, error) {
	_, port, _ := net.SplitHostPort(bind)
	addr, err := address(text, port)
	if host, _, _ := net.SplitHostPort(addr); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return "", fmt.Errorf("%q names no host at which other nodes could reach this one", text)
	}
	return addr, err
}

// absolute also expands a leading ~, since no shell does so in a file or after a comma.
func absolute(path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		return filepath.Join(home, path[1:]), err
	}
	return filepath.Abs(path)
}

func count(text string, least int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > maxCount {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, maxCount)
	}
	return n, nil
}

func memory(text string) (int64, error) {
	var size spec.Size
	if err := size.Set(text); err != nil {
		return 0, err
	}
	if size < minMemory {
		err := fmt.Errorf("%s is too little: the least is %s", size, spec.Size(minMemory))
		if madeOf(text, digits) {
			err = fmt.Errorf("%w, and a size without a unit is bytes", err)
		}
		return 0, err
	}
	return int64(size), nil
}

func share(text string) (Share, error) {
	dir, readOnly := strings.CutSuffix(text, ":ro")
	if dir == "" {
		return Share{}, fmt.Errorf("%q names no folder", text)
	}
	dir, err := absolute(dir)
	return Share{Dir: dir, ReadOnly: readOnly}, err
}

func logFormat(text string) (string, error) {
	if text != "text" && text != "json" {
		return "", fmt.Errorf("%q is neither text nor json", text)
	}
	return text, nil
}

func setLogLevel(c *Config, text string) error {
	if c.LogLevel.UnmarshalText([]byte(text)) != nil {
		return fmt.Errorf("%q is none of debug, info, warn and error", text)
	}
	return nil
}
