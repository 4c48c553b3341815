package shell

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// eachShell calls test with the system's sh, and with bash as sh, which is what macOS and Fedora have.
func eachShell(t *testing.T, test func(t *testing.T, shell string)) {
	for _, shell := range []string{"sh", "bash"} {
		t.Run(shell, func(t *testing.T) {
			path, err := exec.LookPath(shell)
			if err != nil {
				t.Skip(err)
			}
			t.Parallel()
			test(t, path)
		})
	}
}

func command(t *testing.T, shell, text string) *exec.Cmd {
	return &exec.Cmd{Path: shell, Args: []string{"sh", "-c", text}, Dir: t.TempDir(), Stdin: strings.NewReader("b\na\n")}
}

// run returns a command's output, and what failed in it.
func run(t *testing.T, shell, text string) (output, failure string) {
	t.Helper()
	script, err := Prepare(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	reports, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reports.Close()
	process := command(t, shell, script.Text)
	if script.Descriptor != 0 {
		process.ExtraFiles = append(make([]*os.File, script.Descriptor-3), theirs)
	}
	var log bytes.Buffer
	process.Stderr = &log
	printed, exit := process.Output()
	theirs.Close()
	if failed := script.FirstFailure(reports); failed != nil {
		return string(printed), fmt.Sprintf("%s: %d", failed.Stage, failed.Status)
	}
	if exit != nil {
		return string(printed), exit.Error() + log.String()
	}
	return string(printed), ""
}

func TestFailuresAreNamed(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		for text, want := range map[string]string{
			"false | sort":                              "false: 1",
			"cat | (exit 3) | sort":                     "(exit 3): 3",
			"exit 3 | sort":                             "exit 3: 3",
			"exec false | sort":                         "exec false: 1",
			"yes | false":                               "false: 1",
			"cat | false; echo done":                    "false: 1",
			"nosuchtool | true":                         "nosuchtool: 127",
			"sh -c 'kill -9 $$' | sort":                 "sh -c 'kill -9 $$': 137",
			"sh -c 'kill -PIPE $$' | sort":              "sh -c 'kill -PIPE $$': 141",
			"grep x missing | sort":                     "grep x missing: 2",
			"false && grep x | sort":                    "exit status 1",
			"{ false && grep x; } | sort":               "{ false && grep x; }: 1",
			"set -e; { false; echo x; } | sort":         "{ false; echo x; }: 1",
			"echo $(false | sort)":                      "false: 1",
			"echo `false | sort`":                       "false: 1",
			"false | sort &":                            "false: 1",
			"false | sort || exit 1":                    "false: 1",
			"if false | sort; then :; fi":               "false: 1",
			"f() { false | sort; }; f":                  "false: 1",
			"{ false | sort; } >/dev/null 2>&1":         "false: 1",
			"exec 9>lock 8>&-; false | sort":            "false: 1",
			"for i in 0 0 4; do exit $i | cat; done":    "exit $i: 4",
			"for i in 1; do [ 1 ] && false; done | cat": "for i in 1; do [ 1 ] && false; done: 1",
			"for i in 1; do false && echo; done | cat":  "for i in 1; do false && echo; done: 1",
		} {
			if _, got := run(t, shell, text); got != want {
				t.Errorf("%s: the failure is %q, want %q", text, got, want)
			}
		}
	})
}

func TestCommandsGiveWhatShGives(t *testing.T) {
	eachShell(t, func(t *testing.T, shell string) {
		for _, text := range []string{
			"yes | head -n 1",
			"yes | cat | cat | head -n 1",
			// Like Python, this writer ignores SIGPIPE and exits with 1.
			`sh -c 'trap "" PIPE; while echo y; do :; done; exit 1' | head -n 1`,
			"for i in 1 2 3; do yes | head -n 1; done",
			"grep z | sort", "sort | grep z", "LC_ALL=C /usr/bin/env cat|grep -v a|grep z|wc -l", "echo x; grep z", "(echo x; egrep z) | cat",
			"cat | grep z || [ $? = 1 ]", "sort | grep -c z; echo $?", "x=$(sort | grep z); echo $x.",
			"false | sort || true", "(false || true) | sort", "{ false || :; } | sort",
			`while read x; do [ $x = b ] && echo $x; done | sort`,
			`while read x; do echo $x|grep -q b&&echo $x|tr b c; done|sort`,
			`sort -r | while read x; do ! [ $x = a ] && [ 1 ] && grep $x /dev/null; done | cat`,
			`while read x; do case $x in a) grep z /dev/null;; *) echo $x | cat;; esac; done | sort`,
			"if sort | grep -q z; then echo yes; else echo no; fi",
			"! sort | grep -q z && echo none",
			"same() { echo $1 | cmp -s - /dev/null; }; same x || echo differs",
			"until echo | false; do echo once; break; done",
			`echo 'a\tb' | cat`, `printf '%s\n' "a|b" é | sort # a | comment`, "sort |\n# why\ncat \\\n | cat;",
			"false; echo $? | cat", "set -eu -- x y; echo $# $2 | cat", "trap 'echo bye' EXIT; echo a | cat",
			"cat <<EOF | sort\nz\n$(echo y | tr y x)\nEOF\n", "sort | cat - /dev/fd/4 4<<'EOF'\nx | y\nEOF\necho end",
			"</dev/null cat | >out cat; wc -c <out", ">out | cat", "x=1 | cat",
			"echo `echo \\`echo a | cat\\` \\$HOME | cat`", "echo \"$(echo a|cat)\" $((1|2))", "echo `echo \\$0|cat`",
			"echo `echo a\\\\\\\\|tr '\\\\' '\\n'|cat`", "echo \"`echo \\\"a\\\"|cat`\"",
			"exec 3>&1; { echo a >&3; } | cat", "case a in a|b) echo x;; esac",
		} {
			want, _ := command(t, shell, text).Output()
			if got, failure := run(t, shell, text); got != string(want) || failure != "" {
				t.Errorf("%s: got %q and the failure %q, want %q", text, got, failure, want)
			}
		}
	})
}

func TestPlainCommandsAreUnchanged(t *testing.T) {
	for _, text := range []string{"cat", "python3 m.py --x 'a|b'", "grep -E 'a|b'", "a || b"} {
		if script, err := Prepare(text); err != nil || script.Text != text || script.Descriptor != 0 {
			t.Errorf("%s became %+v, %v", text, script, err)
		}
	}
}
