// Package faults tests, on real processes, what docs/operators/failures.md says of each fault. Tests named Long need the flag -long.
package faults
