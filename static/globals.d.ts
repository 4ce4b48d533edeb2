// Script tags load these before the modules that use them.
declare const protomapsL: typeof import('protomaps-leaflet')
declare const topojson: typeof import('topojson-client')
