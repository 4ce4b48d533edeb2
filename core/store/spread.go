package store

import (
	"sync"
	"sync/atomic"
)

const (
	directoryWorkers = 4
	bucketWorkers    = 32
	maxStride        = 64
)

// spreadOverFolders shares out work on so many files, which are in order of folder. A worker
// takes neighbours together, so that the workers do not queue for the lock of one folder.
func spreadOverFolders(count int, do func(from, to int)) {
	inStrides(count, directoryWorkers, min(1+count/directoryWorkers/2, maxStride), do)
}

// inStrides calls do for each stretch of the indexes below count, and waits for all.
func inStrides(count, workers, stride int, do func(from, to int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range min(workers, count) {
		group.Go(func() {
			for end := int(next.Add(int64(stride))); end-stride < count; end = int(next.Add(int64(stride))) {
				do(end-stride, min(end, count))
			}
		})
	}
	group.Wait()
}

func each(do func(i int)) func(from, to int) {
	return func(from, to int) {
		for i := from; i < to; i++ {
			do(i)
		}
	}
}
