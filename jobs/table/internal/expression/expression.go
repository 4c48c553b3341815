// Package expression evaluates the expressions of --where and --set, which docs/guide/expressions.md describes.
// expr-lang/expr parses and runs them. Its own operators know neither null nor exact numbers, so in between, the
// syntax tree is rewritten to call this package's, which work on row.Value. Read rewrite.go after this file.
// An Expression belongs to one goroutine.
package expression

import (
	"errors"

	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/shuffled/shuffled/internal/data/row"
)

// Expression is a compiled expression.
type Expression struct {
	columns []string
	// cells are where the program reads each column's value.
	cells   []*row.Value
	program *vm.Program
	machine vm.VM
}

// Compile parses and checks an expression. Its errors are one line long.
func Compile(source string) (*Expression, error) {
	tree, err := parse(source)
	if err != nil {
		return nil, err
	}
	return compile(tree)
}

func compile(tree *parser.Tree) (_ *Expression, err error) {
	r := rewriter{Expression: &Expression{}, config: conf.CreateNew()}
	if tree.Node = r.rewrite(tree.Node); r.err != nil {
		return nil, r.err
	}
	if r.program, err = compiler.Compile(tree, r.config); err != nil {
		return nil, withoutSource(err)
	}
	return r.Expression, nil
}

// Columns returns the columns that the expression names, each once. A path, such as req.path, is one name.
func (e *Expression) Columns() []string { return e.columns }

// Eval computes the expression from values in the order of Columns. The result is valid until the next Eval, and may
// borrow from the values.
func (e *Expression) Eval(values []row.Value) (row.Value, error) {
	for i, cell := range e.cells {
		*cell = values[i]
	}
	result, err := e.machine.Run(e.program, nil)
	if err != nil {
		return null, withoutSource(err)
	}
	return *result.(*row.Value), nil
}

// withoutSource drops the lines in which expr shows the source, since that is not the source as the user wrote it.
func withoutSource(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return errors.New(located.Message)
	}
	return err
}
