// Package shuffle is the engine between map and reduce: bytes in, sorted bytes out.
//
// A map gives its records to a [Collector], which partitions, sorts, combines and spills them, and leaves one
// indexed file in a folder. [Handler] serves such folders over HTTP. A [Reducer] copies one partition from every
// map, merges the segments as they arrive, and yields a [Stream]: keys in byte order, and a key's values in the
// order of their maps and then of their collection, whatever the memory, the codec or the order of arrival.
//
// All large buffers are cut from an [Arena], which is the one memory budget.
//
// A Collector, a Reducer and a Stream each belong to one goroutine, except for the Progress methods, which any
// goroutine may call. An Arena serves one Collector or Reducer at a time. A Handler is safe for concurrent use.
package shuffle
