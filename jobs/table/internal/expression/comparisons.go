package expression

import (
	"github.com/expr-lang/expr/ast"

	"github.com/shuffled/shuffled/internal/data/row"
)

// Comparison compares a column, on the left of the operator, with a constant.
type Comparison struct {
	Column, Operator string
	Constant         row.Value
}

// mirrored gives the operator that means the same with its operands swapped.
var mirrored = map[string]string{"==": "==", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

// Comparisons returns comparisons that must all be true for an expression to be true.
func Comparisons(source string) []Comparison {
	tree, err := parse(source)
	if err != nil {
		return nil
	}
	return comparisons(tree.Node)
}

func comparisons(node ast.Node) []Comparison {
	n, ok := node.(*ast.BinaryNode)
	switch {
	case ok && (n.Operator == "and" || n.Operator == "&&"):
		return append(comparisons(n.Left), comparisons(n.Right)...)
	case ok && mirrored[n.Operator] != "":
		return append(comparison(n.Left, n.Operator, n.Right), comparison(n.Right, mirrored[n.Operator], n.Left)...)
	}
	return nil
}

func comparison(left ast.Node, operator string, right ast.Node) []Comparison {
	name, ok := columnName(left)
	if literal, isString := right.(*ast.StringNode); ok && isString {
		return []Comparison{{name, operator, text(literal.Value)}}
	}
	if literal, isNumber := right.(*ast.BytesNode); ok && isNumber {
		if value, err := numberLiteral(literal.Value); err == nil {
			return []Comparison{{name, operator, value}}
		}
	}
	return nil
}
