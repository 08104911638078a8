// A device's members are plain functions whose first parameter is its id. A handle fills that in.

type Members = Record<string, (id: string, ...rest: never[]) => unknown>;

export type Bound<T> = {
  [Name in keyof T]: T[Name] extends (id: string, ...rest: infer Rest) => infer Result
    ? (...rest: Rest) => Result
    : never;
};

export function bind<T extends Members>(members: T, id: string): Bound<T> {
  return Object.fromEntries(
    Object.entries(members).map(([name, member]) => [name, member.bind(null, id)]),
  ) as Bound<T>;
}

/** The members are inherited, so that a handle that is logged, returned or spread shows only its data. */
export function handleOf<T extends object, Data extends object>(members: T, data: Data): T & Data {
  return Object.assign(Object.create(members), data);
}
