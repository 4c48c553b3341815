// Package shell rewrites a user's shell command so that a failure in any stage of a pipeline is noticed. By itself
// /bin/sh reports only the last stage. Its pipefail option is not in every sh, and also fails a stage that is merely
// cut off by a reader such as head. So each stage is wrapped in code that reports its exit status, and the system's sh
// runs the result. Read script.go first, then rewrite.go and statuses.go. A Script is safe for concurrent use.
package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Script is a user's command, ready to run.
type Script struct {
	// Text is for sh -c. A command that has no pipeline and does not end in grep is unchanged.
	Text string
	// Descriptor is where the shell writes the reports that FirstFailure reads, or 0 if it writes none.
	Descriptor int
	// LoneGrep says that the command is one grep, so that its exit status 1 means no match.
	LoneGrep bool

	stages []stage
}

// stage is one command of a pipeline. Unless it is the last, the next stage of the script reads its output.
type stage struct {
	text string
	last bool
	// tested says that the script itself acts on the stage's exit status, as in `if a | b`.
	tested bool
}

// prelude defines what the inserted code calls. It is one line, so that sh's messages keep their line numbers.
//
// shuffled_watch has its subshell report "STAGE STATUS" when it exits, and leaves $? as it found it.
// shuffled_no_match turns the exit status 1 into 0.
const prelude = `shuffled_watch() { trap "echo $1 \$? >&%d" EXIT; return $2; }; ` +
	`shuffled_no_match() { return $(($? == 1 ? 0 : $?)); }; `

// Prepare returns the script of a command.
func Prepare(text string) (*Script, error) {
	if !strings.Contains(text, "|") && !slices.ContainsFunc(greps, func(name string) bool { return strings.Contains(text, name) }) {
		return &Script{Text: text}, nil
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX)).Parse(strings.NewReader(text), "")
	if err != nil { // on many systems sh is bash
		file, err = syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(text), "")
	}
	if err != nil {
		return nil, err
	}
	r := rewriter{text: text, seen: map[*syntax.Stmt]bool{}}
	syntax.Walk(file, r.visit)
	if len(r.edits) == 0 && len(file.Stmts) == 1 && calls(file.Stmts[0], greps...) {
		return &Script{Text: text, LoneGrep: true}, nil
	}
	r.allowFalseInLast(file.Stmts, false)
	if len(r.edits) == 0 {
		return &Script{Text: text}, nil
	}
	script := &Script{stages: r.stages}
	if len(r.stages) > 0 {
		if script.Descriptor = freeDescriptor(file); script.Descriptor == 0 {
			return nil, errors.New("it uses every descriptor from 3 to 9, and one is needed to check its pipelines")
		}
	}
	script.Text = fmt.Sprintf(prelude, script.Descriptor) + apply(text, r.edits)
	return script, nil
}

// freeDescriptor returns a file descriptor that the script does not mention, or 0. Not every sh has descriptors above 9.
func freeDescriptor(file *syntax.File) int {
	named := map[string]bool{}
	for node := range syntax.Preorder(file) {
		if redirect, ok := node.(*syntax.Redirect); ok {
			named[redirect.Word.Lit()] = true
			if redirect.N != nil {
				named[redirect.N.Value] = true
			}
		}
	}
	for descriptor := 9; descriptor >= 3; descriptor-- {
		if !named[strconv.Itoa(descriptor)] {
			return descriptor
		}
	}
	return 0
}

// edit replaces `removed` bytes at the offset `at` with text.
type edit struct {
	at, removed int
	text        string
	order       [2]int // sorts the edits that have the same offset
}

func apply(text string, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Or(a.at-b.at, slices.Compare(a.order[:], b.order[:])) })
	var edited strings.Builder
	done := 0
	for _, e := range edits {
		edited.WriteString(text[done:e.at] + e.text)
		done = e.at + e.removed
	}
	return edited.String() + text[done:]
}
