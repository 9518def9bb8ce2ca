//! The sentences that lead from a container's command to the file of a finding.

use crate::{
    Code,
    evidence::{Evidence, Role},
    issue::Issue,
    trail::{Link, Trail},
};
use cudafit_facts::software::{UNKNOWN, is_known};

pub(super) fn because(issue: &Issue) -> Vec<String> {
    let Some((root, evidence)) = &issue.root else {
        let mut sentences = steps(&issue.trail);
        if sentences.is_empty() && holds_for_any_start(issue.code()) {
            sentences.push("It holds whatever the container runs".to_owned());
        }
        return sentences;
    };
    let mut sentences = way_to(root, *evidence, &issue.trail);
    if let Some(subject) = &issue.subject
        && subject.path != issue.trail.last()
    {
        sentences.push(format!("{root} {} {}", use_of(issue.role), subject.path));
    }
    sentences
}

pub(super) fn way_to(root: &str, evidence: Evidence, trail: &Trail) -> Vec<String> {
    let mut sentences = steps(trail);
    let leads_all_the_way = matches!(
        evidence,
        Evidence::Started | Evidence::Linked | Evidence::Imported
    );
    if !leads_all_the_way {
        sentences.push(standing_of(root, evidence));
    }
    sentences
}

fn steps(trail: &Trail) -> Vec<String> {
    let mut sentences = Vec::new();
    let mut actor = "The container".to_owned();
    for (link, target) in trail.steps() {
        let target = named(target);
        sentences.push(format!("{actor} {} {target}", verb(link)));
        if link != Link::FoundIn {
            actor = target;
        }
    }
    sentences
}

fn holds_for_any_start(code: Code) -> bool {
    matches!(
        code,
        Code::StubDriver
            | Code::CompatConflict
            | Code::ForwardCompat
            | Code::RequirementUnmet
            | Code::UnsupportedGpu
    )
}

/// A name as it is shown, which may be unknown in part or in whole.
pub(super) fn named(name: &str) -> String {
    if is_known(name) || name.chars().any(char::is_alphanumeric) {
        name.replace(UNKNOWN, "*")
    } else {
        "something that is named at run time".to_owned()
    }
}

fn verb(link: Link) -> &'static str {
    match link {
        Link::Starts => "starts",
        Link::MayStart => "may start",
        Link::Sources => "sources",
        Link::Runs => "runs",
        Link::Imports => "imports",
        Link::MayImport => "may import",
        Link::BuildsOn => "builds on",
        Link::FoundIn => "is found in",
        Link::Links => "links",
        Link::MayOpen => "may open",
    }
}

fn use_of(role: Role) -> &'static str {
    match role {
        Role::WholeImage | Role::Main | Role::Imported | Role::Framework => "needs",
        Role::Compiler => "compiles with",
        Role::Dependency | Role::Support => "comes with",
        Role::Extension | Role::NeededExtension => "is extended by",
        Role::Side | Role::Optional | Role::FastPath | Role::Specialised => "may open",
    }
}

pub(super) fn standing_of(root: &str, evidence: Evidence) -> String {
    let why = match evidence {
        Evidence::Declared => "`uses` names it",
        Evidence::Labelled => "the image's label dev.cudafit.uses names it",
        Evidence::Started => "the start runs it",
        Evidence::Linked => "a program that the start runs links it",
        Evidence::Imported => "the application imports it",
        Evidence::PlugIn => "it lies where the program keeps its plug-ins",
        Evidence::ImportedSometimes => "the application may import it",
        Evidence::OnSysPath => "that code cannot be read, and its Python can import this",
        Evidence::Installed => "the start names nothing in particular, and the image holds it",
        Evidence::WithinReach => "what runs next cannot be seen, and may use it",
        Evidence::OnlyOptional => "a library may import it, and the start reaches nothing else",
        Evidence::OutOfTheWay => "the program may start a Python",
        Evidence::LastResort | Evidence::SupportOnly => "the image holds no other CUDA code",
        Evidence::Optional => "only a library imports it, and not always",
        Evidence::OtherEnvironment => "it is in another Python environment",
        Evidence::UnreachableEnvironment => "the Python that starts cannot import this copy",
        Evidence::BackEndNotLinked => "no program links its CUDA back end",
        Evidence::Overwritten => "a build without CUDA was installed over it",
        Evidence::BuildsOnRoot => "the start does not name it",
        Evidence::NotDeclared => "`uses` names something else",
        Evidence::NotReached => "the start never comes to it",
    };
    let verb = if evidence.decides() {
        "counts"
    } else {
        "does not count"
    };
    format!("{root} {verb}, because {why}")
}
