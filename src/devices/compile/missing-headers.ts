/** Says which header a source lacks, and where it may be. */
import { unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { shortPath } from '../../system/paths.ts';
import { type BuildRequest, includePath } from './build.ts';
import { Project } from './project.ts';
import { isTorchHeader } from './stand-ins.ts';

/** As g++, clang and NVRTC put it. */
const MISSING =
  /fatal error: ([^:\n]+): No such file|fatal error: '(.+)' file not found|open source file "(.+?)"/;

export const missingHeaderIn = (log: string): string | undefined =>
  MISSING.exec(log)?.slice(1).find(Boolean);

/** Which of the toolkit's optional libraries has this header. */
export const libraryOf = (header: string): string | undefined =>
  /^(cu(blas|dnn|fft|rand|solver|sparse)|nccl)(?=\w*\.h$)/.exec(header)?.[0];

/** How a prepared source tells of a header that it went without. */
export const LEFT_OUT = 'built without';

export const headersLeftOut = (log: string): string[] =>
  unique([...log.matchAll(new RegExp(`${LEFT_OUT} "(.+?)"`, 'g'))].map(([, name]) => name!));

/** `consequence` is what the compiler said without it, if it got that far. */
export function failMissingHeader(
  header: string,
  request: BuildRequest,
  consequence = '',
  project = new Project(request.source),
): never {
  const folder = project.find([header])?.folder;
  const [library, template] = [libraryOf(header), project.templateOf(header)];
  const first = template
    ? `The project's build writes it from ${shortPath(template)}. Configure the project, then add`
    : library
      ? `Install ${library}'s headers, or add`
      : 'Add';
  const further = folder ? project.foldersBeside([...includePath(request), folder]) : [];
  const flags = further.map((own) => `-I ${shortPath(own)}`).join(' ');
  const advice = folder
    ? `Add -I ${shortPath(folder)}, which has it${flags && `, and ${flags} for the file's other headers`}`
    : `${first} -I and the folder that has it`;
  return fail(
    'compile-error',
    `${shortPath(request.source)} needs the header ${header}, which was not found.${consequence && `\n${consequence}`}`,
    `${advice} (in a declaration, \`includeDirs\`).`,
  );
}

/** Of the headers that a build went without, fails for the first that its project has. */
export function failIfInProject(leftOut: string[], request: BuildRequest, consequence = ''): void {
  const project = new Project(request.source);
  const near = project.find(leftOut);
  if (near) failMissingHeader(near.header, request, consequence, project);
}

/** Of those headers, one that is neither PyTorch's nor the toolkit's. */
export const unknownAmong = (leftOut: string[]): string | undefined =>
  leftOut.find((header) => !isTorchHeader(header) && !libraryOf(header));
