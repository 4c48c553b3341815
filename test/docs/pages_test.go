package docs

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/test/clustertest"
)

func TestGettingStarted(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	tidy := "go mod tidy"
	if _, _, err := s.try(t, "go mod tidy -diff"); err != nil {
		t.Log("skipped: the page's own go mod tidy, which would download modules; run it once in the repository")
		tidy = clustertest.OfflineTidy()
	}
	here := strings.NewReplacer(
		"go mod tidy", tidy,
		"127.0.0.1:7440", clustertest.FreeAddr(), "127.0.0.1:7441", clustertest.FreeAddr(), "127.0.0.1:7442", clustertest.FreeAddr(),
		"alive  leader  …", "alive …", "alive  voter   …", "alive …", // A loaded machine may hold an election at any time.
	)
	s.follow(t, readPage(t, "docs/guide/getting-started.md"), here.Replace)
	if left := s.run(t, "cd; find . -type f ! -path './.config/go/*'"); left != "./go/bin/shuffled\n" {
		t.Errorf("the page promises to leave only the binary, but leaves:\n%s", left)
	}
}

func TestTheREADME(t *testing.T) {
	t.Parallel()
	s := newShell(t)
	m := machines{dir: s.dir, addrs: map[string]string{"a": clustertest.FreeAddr(), "b": clustertest.FreeAddr(), "c": clustertest.FreeAddr()}}
	write(t, filepath.Join(s.dir, "shared/lines"), "two\none\n")
	readme := readPage(t, "README.md")
	// That section needs pip and a package index, so test/install follows it.
	readme.blocks = slices.DeleteFunc(readme.blocks, func(b block) bool { return b.heading == "A job in Python" })
	s.follow(t, readme, func(text string) string {
		// This test is a part of make test.
		return m.adapt(regexp.MustCompile(`(?m)^make test$`).ReplaceAllString(text, "make --dry-run test"))
	})

	if sorted := s.run(t, "cat '"+s.dir+"'/shared/sorted/part-*"); sorted != "one\ntwo\n" {
		t.Errorf("the three machines have sorted the lines into %q", sorted)
	}
	if err := s.typeBlock(t, m.adapt("c$ shuffled nodes | tail -n 1"), "The cluster tolerates the loss of 1 voter.\n", true); err != nil {
		t.Error(err)
	}
}

// machines stands in for the hosts whose prompts a page shows. Each is a home folder and a port on loopback.
type machines struct {
	dir   string
	addrs map[string]string
}

var prompted = regexp.MustCompile(`(?m)^(\w)\$ (.*)$`)

func (m machines) adapt(commands string) string {
	return prompted.ReplaceAllStringFunc(commands, func(line string) string {
		host, words := line[:1], strings.Fields(line[len("a$ "):])
		for i, word := range words {
			switch {
			case word == "0.0.0.0":
				words[i] = m.addrs[host]
			case m.addrs[word] != "":
				words[i] = m.addrs[word]
			case strings.HasPrefix(word, "/shared/"):
				words[i] = "'" + m.dir + word + "'"
			}
		}
		command := fmt.Sprintf("HOME='%s/%s' SHUFFLED_CLUSTER=%s %s", m.dir, host, m.addrs[host], strings.Join(words, " "))
		secret := func(host string) string { return fmt.Sprintf("'%s/%s/.config/shuffled'", m.dir, host) }
		switch {
		case slices.Contains(words, "--join"):
			return fmt.Sprintf("mkdir -p %s; cp -p %s/secret %[1]s; %[3]s &", secret(host), secret("a"), command)
		case slices.Contains(words, "start-node"):
			return fmt.Sprintf("%s &\nuntil [[ -s %s/secret ]]; do kill -0 $!; sleep 0.1; done", command, secret(host))
		}
		return command
	})
}
