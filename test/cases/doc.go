// Package cases runs small inputs through the real binary, and compares the results with the right ones.
//
// Each line of each testdata/*.jsonl is one case, which runs in a folder of its own:
//
//	kind     what the case is about; several cases may share one
//	files    the folder's files, from name to content
//	args     what follows `shuffled`
//	stdout   the exact result, with exit status 0
//	refused  text that the message must hold, with exit status 1 or 2
//	kept     files that must still be there afterwards
//
// Where both stdout and refused are given, either outcome is right. In file contents, stdout and refused,
// each character stands for one byte, as in Latin-1, so that a case can hold any bytes.
package cases
