package standin

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

const (
	tilesPerFolder   = 50
	minTile, maxTile = 1 << 10, 20 << 10
	referencedTiles  = 8
)

// WriteModel fills dir with the same 3D Tiles model each time: a tileset.json
// that refers to the first few tiles, and files-1 tiles of 1 to 20 KiB of noise.
func WriteModel(dir string, files int) error {
	noise, tile := rand.NewChaCha8([32]byte{}), make([]byte, maxTile)
	sizes := rand.New(noise)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for n := range files - 1 {
		path, data := filepath.Join(dir, tilePath(n)), tile[:minTile+sizes.IntN(maxTile-minTile+1)]
		if n%tilesPerFolder == 0 {
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
		}
		_, _ = noise.Read(data) // never fails
		if err := os.WriteFile(path, data, 0o644); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, "tileset.json"), tileset(min(files-1, referencedTiles)), 0o644)
}

func tilePath(n int) string {
	folder, extension := n/tilesPerFolder, "b3dm"
	if n%tilesPerFolder == tilesPerFolder-1 {
		extension = "json"
	}
	return fmt.Sprintf("Data/Tile_%03d/L%02d/%d/t_%06d.%s", folder/20, folder/4%5, folder%4, n, extension)
}

func tileset(tiles int) []byte {
	const volume = `"boundingVolume":{"region":[0.0262,0.7418,0.0271,0.7424,1000,1200]}`
	var children []string
	for n := range tiles {
		children = append(children, fmt.Sprintf(`{%s,"geometricError":0,"content":{"uri":%q}}`, volume, tilePath(n)))
	}
	root := volume + `,"geometricError":100,"refine":"ADD"`
	if tiles > 0 {
		root += `,"children":[` + strings.Join(children, ",") + `]`
	}
	return []byte(`{"asset":{"version":"1.0"},"geometricError":500,"root":{` + root + "}}\n")
}
