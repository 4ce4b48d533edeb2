// How the layers of the vector tiles are drawn. The colours are muted, so that changes stand out.

/** @typedef {import('protomaps-leaflet').Feature} Feature */

const POINT = 1
const LINE = 2
const AREA = 3

// Each is for a light page and a dark one.
const COLOURS = {
  wood: ['#cfe3c6', '#1f3326'],
  green: ['#e0ecd2', '#232f24'],
  built: ['#ebe8e4', '#24272d'],
  water: ['#b4d5ec', '#1d3a52'],
  other: ['#e6e1e8', '#2a2831'],
  building: ['#cbc4bc', '#4a4f59'],
  road: ['#9a9ea6', '#79818d'],
  mainRoad: ['#6c727c', '#aab2be'],
  line: ['#b3a9b8', '#5d5866'],
  text: ['#30353d', '#e4e7ec'],
  halo: ['#fff', '#12151a']
}

const MAIN_ROAD = /^(motorway|trunk|primary|secondary)/
const PATH = /^(path|footway|cycleway|bridleway|steps|track)$/
const GREEN = /grass|meadow|farm|orchard|vineyard|park|garden|pitch|heath|scrub|wetland/

/** @type {(feature: Feature | undefined, ...keys: string[]) => string} */
const tag = (feature, ...keys) => keys.map((key) => feature?.props[key] ?? '').join('')

/** @type {(shape: number) => (zoom: number, feature: Feature) => boolean} */
const only = (shape) => (_, feature) => feature.geomType === shape

/**
 * @param {boolean} dark
 * @returns {Pick<import('protomaps-leaflet').LeafletLayerOptions, 'paintRules' | 'labelRules'>}
 */
export function style(dark) {
  const { CenteredTextSymbolizer, CircleSymbolizer, LineLabelSymbolizer, LineSymbolizer, OffsetTextSymbolizer, PolygonSymbolizer } = protomapsL
  /** @type {(name: keyof typeof COLOURS) => string} */
  const colour = (name) => COLOURS[name][Number(dark)]
  /** @type {(zoom: number, feature?: Feature) => string} */
  const landColour = (_, feature) => {
    const kind = tag(feature, 'landuse', 'natural', 'leisure')
    return colour(/forest|wood/.test(kind) ? 'wood' : GREEN.test(kind) ? 'green' : 'built')
  }
  /** @type {(dataLayer: string, fill: string | typeof landColour) => import('protomaps-leaflet').PaintRule} */
  const areas = (dataLayer, fill) => ({ dataLayer, filter: only(AREA), symbolizer: new PolygonSymbolizer({ fill }) })
  /** @type {(kind: (highway: string) => boolean, color: string, width: number, dash?: number[]) => import('protomaps-leaflet').PaintRule} */
  const roads = (kind, color, width, dash) => ({
    dataLayer: 'roads',
    filter: (_, feature) => kind(tag(feature, 'highway')),
    symbolizer: new LineSymbolizer({ color, dash, dashColor: color, lineCap: 'round', width: (zoom) => width * Math.max(0.6, 1.45 ** (zoom - 15)) })
  })
  /** @type {(zoom: number, feature: Feature) => boolean} */
  const isNotable = (zoom, feature) => feature.geomType === POINT && (zoom >= 17 || tag(feature, 'amenity', 'healthcare') !== '')
  const text = { fill: colour('text'), stroke: colour('halo'), width: 2 }
  return {
    paintRules: [
      areas('land', landColour),
      areas('other', colour('other')),
      areas('water', colour('water')),
      { dataLayer: 'water', filter: only(LINE), symbolizer: new LineSymbolizer({ color: colour('water'), width: (_, feature) => (tag(feature, 'waterway') === 'river' ? 4 : 1.5) }) },
      { dataLayer: 'other', filter: only(LINE), minzoom: 16, symbolizer: new LineSymbolizer({ color: colour('line') }) },
      areas('buildings', colour('building')),
      { dataLayer: 'railways', symbolizer: new LineSymbolizer({ color: colour('mainRoad'), dash: [6, 3], dashColor: colour('mainRoad') }) },
      roads((highway) => PATH.test(highway), colour('road'), 0.8, [3, 2]),
      roads((highway) => !PATH.test(highway) && !MAIN_ROAD.test(highway), colour('road'), 1.2),
      roads((highway) => MAIN_ROAD.test(highway), colour('mainRoad'), 2.6),
      { dataLayer: 'boundaries', symbolizer: new LineSymbolizer({ color: colour('line'), width: 1.5 }) },
      { dataLayer: 'other', filter: isNotable, symbolizer: new CircleSymbolizer({ radius: 2.5, fill: colour('mainRoad') }) }
    ],
    labelRules: [
      { dataLayer: 'places', symbolizer: new CenteredTextSymbolizer({ ...text, font: '600 13px system-ui, sans-serif' }) },
      { dataLayer: 'roads', filter: only(LINE), minzoom: 16, symbolizer: new LineLabelSymbolizer({ ...text, font: '11px system-ui, sans-serif' }) },
      { dataLayer: 'other', filter: isNotable, minzoom: 16, symbolizer: new OffsetTextSymbolizer({ ...text, offsetX: 5, offsetY: 5, font: '11px system-ui, sans-serif' }) }
    ]
  }
}
