package expression

import (
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/parser"
)

// Conditions returns the operands of an expression's outermost `and` operators, or else the expression itself. All must
// be true for the whole to be. It leaves out any that does not compile.
func Conditions(source string) (conditions []*Expression) {
	tree, err := parse(source)
	if err != nil {
		return nil
	}
	for nodes := []ast.Node{tree.Node}; len(nodes) > 0; nodes = nodes[1:] {
		if and, ok := nodes[0].(*ast.BinaryNode); ok && (and.Operator == "and" || and.Operator == "&&") {
			nodes = append(nodes, and.Left, and.Right)
		} else if condition, err := compile(&parser.Tree{Node: nodes[0], Source: tree.Source}); err == nil {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}
