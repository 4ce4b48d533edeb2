// Downloads all that a catalyst lists with the client library of
// deployments-to-sqs, at that service's default settings. It keeps no ledger and
// publishes nothing. Usage: node download.js CATALYST_URL FOLDER

import { createFolderBasedFileSystemContentStorage, createFsComponent } from '@dcl/catalyst-storage'
import { createJobQueue, createSynchronizer, downloadEntityAndContentFiles } from '@dcl/snapshots-fetcher'

const WORKERS = 15
const MAX_PENDING = 1000
const FILES_AT_ONCE = 4
const TRIES = 10
const PAUSE_MS = 1000

const [server, folder] = process.argv.slice(2)
const ignore = () => {}

/** @type {import('@well-known-components/interfaces').ILoggerComponent} */
const logs = { getLogger: () => ({ log: ignore, debug: ignore, info: ignore, warn: console.error, error: console.error }) }

/** @type {import('@dcl/snapshots-fetcher').SnapshotsFetcherComponents} */
const components = {
  logs,
  metrics: { increment: ignore, decrement: ignore, observe: ignore, reset: ignore, startTimer: () => ({ end: ignore }) },
  fetcher: { fetch },
  storage: await createFolderBasedFileSystemContentStorage({ fs: createFsComponent(), logs }, folder),
  downloadQueue: createJobQueue({ autoStart: true, concurrency: 10, timeout: 100_000 }),
  snapshotStorage: { has: async () => false },
  processedSnapshotStorage: { filterProcessedSnapshotsFrom: async () => new Set(), markSnapshotAsProcessed: async () => {} }
}

const workers = createJobQueue({ autoStart: true, concurrency: WORKERS })

/**
 * A failure goes unhandled, which ends the run.
 * @param {import('@dcl/snapshots-fetcher').DeployableEntity} entity
 * @param {string[]} servers
 * @returns {Promise<void>}
 */
async function download(entity, servers) {
  await downloadEntityAndContentFiles(components, entity.entityId, servers, new Map(), folder, TRIES, PAUSE_MS, FILES_AT_ONCE)
  await entity.markAsDeployed?.()
}

/** @type {import('@dcl/snapshots-fetcher').IDeployerComponent} */
const deployer = {
  async scheduleEntityDeployment(entity, servers) {
    await workers.onSizeLessThan(MAX_PENDING)
    void workers.scheduleJob(() => download(entity, servers))
  },
  onIdle: () => workers.onIdle(),
  async prepareForDeploymentsIn() {}
}

const synchronizer = await createSynchronizer(
  { ...components, deployer },
  {
    bootstrapReconnection: { reconnectTime: 5000 },
    syncingReconnection: { reconnectTime: 1000 },
    tmpDownloadFolder: folder,
    requestMaxRetries: TRIES,
    requestRetryWaitTime: 5000,
    pointerChangesWaitTime: 5000
  }
)
const job = await synchronizer.syncWithServers(new Set([server]))
await job.onInitialBootstrapFinished(async () => {
  await workers.onIdle()
  process.exit(0)
})
