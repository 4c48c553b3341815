// Package e2e holds tests alone. They use shuffled as its users do: real nodes, real clients, real files.
package e2e
