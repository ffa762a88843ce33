package accesslog

import (
	"bytes"
	"encoding/binary"
	"runtime/debug"
)

// packed holds requests in about five bytes each until their number is known,
// which for a gzipped or piped log is only at its end. A growing slice would
// hold them several times over.
type packed struct {
	blocks  [][]byte
	count   int
	scratch []byte
}

func (p *packed) add(requests []Request) {
	block, last := p.scratch[:0], int64(0)
	for _, r := range requests {
		block = binary.AppendVarint(block, r.At-last)
		block = binary.AppendUvarint(block, uint64(r.Key))
		block = binary.AppendUvarint(block, uint64(r.cost))
		last = r.At
	}
	p.scratch = block
	p.blocks = append(p.blocks, bytes.Clone(block))
	p.count += len(requests)
}

// after returns first followed by the packed requests, and uses them up.
func (p *packed) after(first []Request) []Request {
	if p.count == 0 {
		return first
	}
	// Left to itself, the collector would keep the spent blocks until the heap had doubled.
	const releaseEvery = 16 << 20
	all, spent := append(make([]Request, 0, len(first)+p.count), first...), 0
	for i, block := range p.blocks {
		p.blocks[i] = nil
		spent += len(block)
		for at := int64(0); len(block) > 0; {
			gap, gapSize := binary.Varint(block)
			key, keySize := binary.Uvarint(block[gapSize:])
			cost, costSize := binary.Uvarint(block[gapSize+keySize:])
			block = block[gapSize+keySize+costSize:]
			at += gap
			all = append(all, Request{At: at, Key: uint32(key), cost: uint32(cost)})
		}
		if spent > releaseEvery {
			debug.FreeOSMemory()
			spent = 0
		}
	}
	return all
}
