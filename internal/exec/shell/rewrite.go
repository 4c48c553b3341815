package shell

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// greps exit with 1 when no line matches, and with 2 when they fail.
	greps = []string{"grep", "egrep", "fgrep", "ggrep", "zgrep", "zegrep", "zfgrep", "bzgrep", "xzgrep", "zstdgrep", "rg"}
	// predicates are programs whose exit status 1 means "false", not "failed".
	predicates = append([]string{"[", "test"}, greps...)
)

// rewriter collects the edits to a command's text. Editing the text, rather than printing the tree again,
// leaves all that is not a pipeline exactly as the user wrote it.
type rewriter struct {
	text   string
	edits  []edit
	stages []stage
	// conditions are the parts whose exit status the script tests, or may test, as with a function's body.
	conditions []syntax.Node
	// seen holds the pipelines that have been wrapped as a part of a longer one.
	seen map[*syntax.Stmt]bool
}

func (r *rewriter) visit(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.IfClause:
		r.addConditions(node.Cond...)
	case *syntax.WhileClause:
		r.addConditions(node.Cond...)
	case *syntax.CmdSubst:
		// The parser's offsets are not exact next to an escape that the backquotes themselves remove.
		within := r.text[node.Left.Offset():node.Right.Offset()]
		return !node.Backquotes || !strings.Contains(within, "\\`") && !strings.Contains(within, `\$`)
	case *syntax.FuncDecl:
		r.addConditions(node.Body)
	case *syntax.BinaryCmd:
		if node.Op == syntax.OrStmt && calls(node.Y, "true", ":") {
			return false // With `|| true`, the user has said that no failure in it counts.
		}
		if !isPipe(node) {
			r.addConditions(node.X)
		}
	case *syntax.Stmt:
		if node.Negated {
			r.addConditions(node)
		}
		if isPipe(node.Cmd) && !r.seen[node] {
			r.reportStatuses(r.stagesOf(node))
		}
	}
	return true
}

func (r *rewriter) addConditions(statements ...*syntax.Stmt) {
	for _, statement := range statements {
		r.conditions = append(r.conditions, statement)
	}
}

// tested reports whether the script itself looks at a statement's exit status, in a condition or through $?.
func (r *rewriter) tested(statement *syntax.Stmt) bool {
	return strings.Contains(r.text[end(statement):], "$?") || slices.ContainsFunc(r.conditions, func(condition syntax.Node) bool {
		return !condition.Pos().After(statement.Pos()) && condition.End().After(statement.Pos())
	})
}

func (r *rewriter) stagesOf(statement *syntax.Stmt) []*syntax.Stmt {
	if !isPipe(statement.Cmd) {
		return []*syntax.Stmt{statement}
	}
	r.seen[statement] = true
	pipe := statement.Cmd.(*syntax.BinaryCmd)
	return append(r.stagesOf(pipe.X), r.stagesOf(pipe.Y)...)
}

// reportStatuses wraps each stage of a pipeline in two subshells. The inner one runs the stage, which may exec or exit.
// The outer one reports the status, and keeps the stage's pipes open until it has. FirstFailure relies on that order.
func (r *rewriter) reportStatuses(stages []*syntax.Stmt) {
	for i, statement := range stages {
		last := i == len(stages)-1
		s := stage{text: source(r.text, statement), last: last, tested: last && r.tested(statement)}
		r.wrap(statement, fmt.Sprintf(" ( shuffled_watch %d $? && :; ( ", len(r.stages)), " ); exit $? ) ")
		if !s.tested {
			r.allowFalse(statement, false)
		}
		r.stages = append(r.stages, s)
	}
}

// allowFalse makes a statement succeed where its exit status would only mean "false": that of a grep which found
// nothing or, at the end of a loop's body, that of the test in `[ … ] && echo`.
func (r *rewriter) allowFalse(statement *syntax.Stmt, inLoop bool) {
	if statement.Negated || statement.Background {
		return
	}
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		if calls(statement, greps...) {
			r.wrap(statement, " { ", " || shuffled_no_match; } ")
		}
	case *syntax.BinaryCmd:
		if isPipe(command) {
			return // reportStatuses handles each stage.
		}
		if inLoop && command.Op == syntax.AndStmt && isPredicate(command.X) {
			r.wrap(statement, " if ", "; fi ")
			r.edits = append(r.edits, edit{at: int(command.OpPos.Offset()), removed: len("&&"), order: [2]int{len(r.text)}, text: "; then "})
		}
		r.allowFalse(command.Y, inLoop)
	case *syntax.Block:
		r.allowFalseInLast(command.Stmts, inLoop)
	case *syntax.Subshell:
		r.allowFalseInLast(command.Stmts, inLoop)
	case *syntax.WhileClause:
		r.allowFalseInLast(command.Do, true)
	case *syntax.ForClause:
		r.allowFalseInLast(command.Do, true)
	case *syntax.IfClause:
		for ; command != nil; command = command.Else {
			r.allowFalseInLast(command.Then, inLoop)
		}
	case *syntax.CaseClause:
		for _, item := range command.Items {
			r.allowFalseInLast(item.Stmts, inLoop)
		}
	}
}

func (r *rewriter) allowFalseInLast(statements []*syntax.Stmt, inLoop bool) {
	if len(statements) > 0 {
		r.allowFalse(statements[len(statements)-1], inLoop)
	}
}

// wrap puts text before and after a statement. The text nests inside that of any longer statement, and inside any
// that was put around this statement earlier.
func (r *rewriter) wrap(statement *syntax.Stmt, before, after string) {
	from, to := start(statement), end(statement)
	if binary, ok := statement.Cmd.(*syntax.BinaryCmd); ok {
		from = int(binary.X.Pos().Offset()) // with its "!"
	}
	length, serial := to-from, len(r.edits)
	r.edits = append(r.edits,
		edit{at: from, order: [2]int{-length, serial}, text: before},
		edit{at: to, order: [2]int{length, -serial}, text: after})
}

func isPipe(command syntax.Command) bool {
	binary, ok := command.(*syntax.BinaryCmd)
	return ok && (binary.Op == syntax.Pipe || binary.Op == syntax.PipeAll)
}

// calls reports whether a statement does no more than run one of those programs.
func calls(statement *syntax.Stmt, programs ...string) bool {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && !statement.Negated && slices.Contains(programs, path.Base(call.Args[0].Lit()))
}

// isPredicate reports whether a statement's exit status means true or false, rather than success or failure.
func isPredicate(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		return isPredicate(command.Y) && (command.Op != syntax.AndStmt || isPredicate(command.X))
	case *syntax.TestClause:
		return true
	}
	return statement.Negated || calls(statement, predicates...)
}

func source(text string, statement *syntax.Stmt) string { return text[start(statement):end(statement)] }

// start is a statement's offset, after any "!" of the pipeline that it begins.
func start(statement *syntax.Stmt) int {
	if statement.Cmd == nil || len(statement.Redirs) > 0 && statement.Cmd.Pos().After(statement.Redirs[0].Pos()) {
		return int(statement.Redirs[0].Pos().Offset())
	}
	return int(statement.Cmd.Pos().Offset())
}

// end is the offset after a statement, without its ";" and without the body of a here-document.
func end(statement *syntax.Stmt) (offset int) {
	if binary, ok := statement.Cmd.(*syntax.BinaryCmd); ok {
		return end(binary.Y)
	}
	if statement.Cmd != nil {
		offset = int(statement.Cmd.End().Offset())
	}
	for _, redirect := range statement.Redirs {
		offset = max(offset, int(redirect.Word.End().Offset()))
	}
	return offset
}
