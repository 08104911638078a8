import { launch } from "../agent/launch.ts";
import { type Artifact, readJson } from "../artifacts/store.ts";
import type { FileSource } from "../artifacts/uploads.ts";
import { type Json, request } from "../core/bridge.ts";
import { fieldOf, idOf, type Ref, segment, textOf } from "../core/paths.ts";
import { MINUTE_MS, timeoutOf } from "../core/wait.ts";
import { upload } from "../tenant/images.ts";
import * as http from "../tenant/requests.ts";
import { type Assessment, AssessmentDriver, assessmentPath, hasReached, servicePath } from "./assessments.ts";
import { type Activity, checkActivity, perform, stopAfter } from "./recorders.ts";

export interface MatrixOptions {
  bundleId: string;
  /** Secrets to look for in the app's data and traffic: the values themselves, or a file with one a line. */
  wordlist?: string[] | FileSource;
  /** Uses the app, which has been launched, while it is monitored. Keep it open. */
  exercise?: Activity;
  /** Runs only the checks that match, or with `invert` only the others. */
  grep?: string;
  invert?: boolean;
  /** For each step. 30 minutes if left out. */
  timeoutMs?: number;
}

export interface MatrixCheck {
  id: string;
  name: string;
  /** Such as `pass`, `fail`, `info` or `error`. */
  outcome: string;
  [field: string]: Json;
}

export interface MatrixResult {
  id: string;
  bundleId: string;
  /** How many checks had each outcome. */
  counts: Record<string, number>;
  failed: { id: string; name: string }[];
  reports: { json: Artifact; html: Artifact };
  /** True if this finished an assessment that an earlier run left. */
  adopted: boolean;
}

const STEP_TIMEOUT_MS = 30 * MINUTE_MS;

const bundleOf = (assessment: Assessment): string => assessment.bundle?.id ?? assessment.bundleId;

function download(id: string, assessmentId: string, format: string): Promise<Artifact> {
  const path = `${assessmentPath(id, assessmentId)}/download`;
  return request({
    method: "GET",
    path,
    query: { format },
    responseType: "binary",
    name: `matrix-report.${format}`,
  });
}

async function checksIn(report: Artifact): Promise<MatrixCheck[]> {
  const parsed = await readJson(report);
  // Some tenants encode the report twice.
  return (typeof parsed === "string" ? JSON.parse(parsed) : parsed).results ?? [];
}

async function createAssessment(id: string, { bundleId, wordlist }: MatrixOptions): Promise<string> {
  const lines = Array.isArray(wordlist)
    ? wordlist.join("\n")
    : /\n/.test(wordlist as string) && wordlist as string;
  const file = lines === false
    ? wordlist as FileSource | undefined
    : lines && new TextEncoder().encode(`${lines}\n`);
  const image = file && await upload(file, { type: "mast-wordlist", name: "wordlist.txt", instance: id });
  const body = { instanceId: id, bundleId, wordlistId: image ? image.id : undefined };
  return (await http.post(`${servicePath(id)}/assessments`, body)).id;
}

/** Whether going on with it gives the caller what they asked for. */
function canAdopt(left: Assessment, { bundleId, wordlist, exercise }: MatrixOptions): boolean {
  const missedExercise = exercise !== undefined && hasReached(left, "stoppingMonitoring") &&
    !hasReached(left, "testing");
  const missesWordlist = wordlist !== undefined && !(left.wordlist ?? left.wordlistId);
  return bundleOf(left) === bundleId && !missedExercise && !missesWordlist;
}

async function summarise(
  id: string,
  assessmentId: string,
): Promise<Omit<MatrixResult, "bundleId" | "adopted">> {
  const [json, html] = await Promise.all(
    ["json", "html"].map((format) => download(id, assessmentId, format)),
  );
  const checks = await checksIn(json);
  const counts: Record<string, number> = {};
  for (const { outcome } of checks) counts[outcome] = (counts[outcome] ?? 0) + 1;
  const failed = checks.filter(({ outcome }) => outcome === "fail").map(({ id, name }) => ({ id, name }));
  return { id: assessmentId, counts, failed, reports: { json, html } };
}

/**
 * Run a MATRIX security assessment of an installed app, and get the failed checks and the reports.
 * It uploads the wordlist, monitors while it launches the app and `exercise` uses it, then tests. The device must be
 * on, and jailbroken or rooted. An unfinished assessment is adopted if it fits, and otherwise finished first.
 * @operation POST /v1/services/matrix/{instanceId}/assessments
 * @operation POST /v1/services/matrix/{instanceId}/assessments/{assessmentId}/start
 * @operation POST /v1/services/matrix/{instanceId}/assessments/{assessmentId}/stop
 * @operation POST /v1/services/matrix/{instanceId}/assessments/{assessmentId}/test
 * @operation GET /v1/services/matrix/{instanceId}/assessments/{assessmentId}/download
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const { counts, failed, reports } = await device.matrix({
 *   bundleId: "com.example.app",
 *   wordlist: ["correct-horse-battery"],
 *   exercise: () => device.tap(300, 600),
 * });
 * return { counts, failed, report: reports.html.path };
 */
export function matrix(id: string, options: MatrixOptions): Promise<MatrixResult>;
export async function matrix(id: string, given: MatrixOptions, activity?: Activity): Promise<MatrixResult> {
  const bundleId = textOf(
    fieldOf(given, "bundleId", "bundleID"),
    'an app, such as {bundleId: "com.example.app"}',
  );
  const options = { exercise: activity, ...typeof given === "object" ? given : {}, bundleId };
  checkActivity(options.exercise);
  const timeoutMs = timeoutOf(options, STEP_TIMEOUT_MS);

  const left = (await assessments(id)).find(({ status }) => status !== "complete" && status !== "failed");
  const adopted = left !== undefined && canAdopt(left, options);
  // A device takes one unfinished assessment. Finishing it loses nothing, which deleting it would.
  if (left && !adopted) await new AssessmentDriver(id, left.id, timeoutMs).advanceTo("complete");
  const assessmentId = adopted ? left.id : await createAssessment(id, options);

  const driver = new AssessmentDriver(id, assessmentId, timeoutMs, {
    grep: options.grep,
    invert: options.invert,
  });
  if ((await driver.advanceTo("monitoring")).status === "monitoring") {
    await stopAfter(async () => {
      await launch(id, bundleId);
      await perform(options.exercise);
    }, () => driver.advanceTo("readyForTesting"));
  }
  await driver.advanceTo("complete");
  return { ...await summarise(id, assessmentId), bundleId, adopted };
}

/**
 * List the device's MATRIX assessments, newest first.
 * @operation GET /v1/services/matrix/{instanceId}/instances/{instanceId}/assessments
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * return (await device.assessments()).map(({ id, status, results }) => ({ id, status, results }));
 */
export async function assessments(id: string): Promise<Assessment[]> {
  const all = await http.get<Assessment[]>(`${servicePath(id)}/instances/${segment(id)}/assessments`);
  return all.sort((a, b) => Date.parse(b.createdAt) - Date.parse(a.createdAt));
}

/**
 * Get every check of a complete MATRIX assessment, with its outcome.
 * @operation GET /v1/services/matrix/{instanceId}/assessments/{assessmentId}/download
 * @example
 * const device = await corellium.instances.find("iphone-lab");
 * const [latest] = await device.assessments();
 * return (await device.matrixChecks(latest.id)).filter((check) => check.outcome === "fail");
 */
export async function matrixChecks(id: string, assessment: Ref): Promise<MatrixCheck[]> {
  return await checksIn(await download(id, idOf(assessment, "an assessment"), "json"));
}
